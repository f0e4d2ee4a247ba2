// How our kernels reach global memory. This follows the prelude, but users' kernels do not get it.
//
// Where AMD's compiler cannot trace a pointer it makes a "flat" access, which also waits for shared
// memory, and it may cut a struct's access in pieces. These move a T whole, if its size is a
// power of two, and take no other memory.

// For a lambda whose arguments must stay in registers.
#define INLINE __attribute__((always_inline))

#if ON_AMD

#define GLOBAL __attribute__((address_space(1)))

// The bits of a T, as one scalar or vector.
template <class T, bool IsVector = (sizeof(T) > 4)> struct Whole {
    typedef typename Bits<sizeof(T)>::Type Type __attribute__((may_alias));
};
template <class T> struct Whole<T, true> {
    typedef u32 Words __attribute__((ext_vector_type(sizeof(T) / 4)));
    typedef Words Type __attribute__((aligned(alignof(T))));
};

// The pointers are declared, since the simulator's cast forgets an alignment below the type's size.
template <class T> DEVICE T load_global(const T *address) {
    const typename Whole<T>::Type GLOBAL *from = (const typename Whole<T>::Type GLOBAL *)address;
    typename Whole<T>::Type bits = *from;
    return __builtin_bit_cast(T, bits);
}
template <class T> DEVICE void store_global(T *address, T value) {
    typename Whole<T>::Type GLOBAL *to = (typename Whole<T>::Type GLOBAL *)address;
    *to = __builtin_bit_cast(typename Whole<T>::Type, value);
}

#else

#define GLOBAL

template <class T> DEVICE T load_global(const T *address) { return *address; }
template <class T> DEVICE void store_global(T *address, T value) { *address = value; }

#endif

template <Reuse Hint = Reuse::UNKNOWN> DEVICE Vector load_global_vector(const void *address) {
    if constexpr (ON_AMD) return load_global((const Vector *)address);
    else return load_vector<Hint>(address);
}

template <Reuse Hint = Reuse::UNKNOWN> DEVICE void store_global_vector(void *address, Vector vector) {
    if constexpr (ON_AMD) store_global((Vector *)address, vector);
    else store_vector<Hint>(address, vector);
}

// Marks where a kernel is ready to wait for what it loaded under a condition. Left to itself, AMD's
// compiler moves the first use up beside each load, and so waits for the loads one at a time.
template <class T> DEVICE void await_load(T &loaded) {
#if ON_AMD && defined(__clang__)
    auto bits = __builtin_bit_cast(typename Whole<T>::Type, loaded);
    asm volatile("" : "+v"(bits));
    loaded = __builtin_bit_cast(T, bits);
#endif
}

// Takes what the kernel's argument starts with, inside a loop. Otherwise AMD's compiler loads all of it
// ahead of the loop, and spills the scalar registers.
template <class T> DEVICE const T &reloaded(const T &argument) {
#if ON_AMD
#if __has_builtin(__builtin_amdgcn_kernarg_segment_ptr)
    auto address = __builtin_amdgcn_kernarg_segment_ptr();
    asm volatile("" : "+s"(address));
    return *(const T *)address;
#endif
#endif
    return argument;
}

template <class E> DEVICE E extract(const Vector &vector, int i) {
    typedef typename Bits<sizeof(E)>::Type Word;
    int bit = i * 8 * sizeof(E);
    Word bits = (Word)(vector.word[bit / 32] >> bit % 32);
    if constexpr (sizeof(E) == 8) bits |= (u64)vector.word[bit / 32 + 1] << 32;
    return bit_cast<E>(bits);
}

// The element's place must hold zeros.
template <class E> DEVICE void insert(Vector &vector, int i, E element) {
    auto bits = bit_cast<typename Bits<sizeof(E)>::Type>(element);
    int bit = i * 8 * sizeof(E);
    vector.word[bit / 32] |= (u32)bits << bit % 32;
    if constexpr (sizeof(E) == 8) vector.word[bit / 32 + 1] = (u32)(bits >> 32);
}

// A thread for each item, as far as the grid reaches.
template <class Body> DEVICE void for_each_item(u64 count, Body body) {
    await_earlier_kernels();
    u64 threads = (u64)gridDim.x * blockDim.x;
    for (u64 item = (u64)blockIdx.x * blockDim.x + threadIdx.x; item < count; item += threads) body(item);
}
