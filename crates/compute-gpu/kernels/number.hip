// What kernels for both floats and integers compute in. Every integer type computes in i64.

template <class T> constexpr bool is_integer = is_same<T, u8> || is_same<T, u32> || is_same<T, i16> || is_same<T, i32> || is_same<T, i64>;

template <class T, bool IsInteger = is_integer<T>> struct Numbers { typedef RealOf<T> Type; };
template <class T> struct Numbers<T, true> { typedef i64 Type; };
template <class T> using NumberOf = typename Numbers<T>::Type;

template <class T> DEVICE NumberOf<T> to_number(T element) {
    if constexpr (is_integer<T>) return element;
    else return widen(element);
}

// Rounds, or wraps.
template <class T> DEVICE T from_number(NumberOf<T> number) {
    if constexpr (is_integer<T>) return (T)number;
    else return narrow<T>(number);
}

template <class T> DEVICE void unpack_numbers(Vector vector, NumberOf<T> *numbers) {
    if constexpr (!is_integer<T>) unpack<T>(vector, numbers);
    else {
        UNROLL for (int i = 0; i < per_vector<T>; i++) numbers[i] = extract<T>(vector, i);
    }
}

template <class T> DEVICE Vector pack_numbers(const NumberOf<T> *numbers) {
    Vector vector = {};
    if constexpr (!is_integer<T>) vector = pack<T>(numbers);
    else {
        UNROLL for (int i = 0; i < per_vector<T>; i++) insert<T>(vector, i, (T)numbers[i]);
    }
    return vector;
}

// The sum of no terms. For floats it is -0, which changes nothing that it is added to.
template <class Number> DEVICE Number empty_sum() { return (Number)-0.0f; }

// Integers wrap.
template <class Number> DEVICE Number plus(Number a, Number b) {
    if constexpr (is_integer<Number>) return (i64)((u64)a + (u64)b);
    else return a + b;
}
