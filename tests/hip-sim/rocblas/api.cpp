// rocBLAS's C interface, with the faults that the real one is known for.
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "../core/sim.h"
#include "gemm.h"

using namespace sim;

namespace {

enum Result { Ok = 0, MemoryError = 5, InternalError = 6 };
enum Operation { Plain = 111, Transposed = 112 };

struct Handle {
  int device;
  Stream* stream = nullptr;
  bool atomics_allowed = true;
  void* workspace = nullptr;
  size_t workspace_size = 0;
  std::atomic<bool> in_use{false};
};

// Held for the length of a call. It is taken before the simulator's lock, which would hide a race.
class Exclusive {
 public:
  explicit Exclusive(void* pointer) : handle(static_cast<Handle*>(pointer)) {
    check_handle("rocBLAS handle", handle);
    if (handle->in_use.exchange(true)) violation("two threads use one rocBLAS handle at once");
  }
  ~Exclusive() { handle->in_use = false; }
  Handle* operator->() const { return handle; }

 private:
  Handle* handle;
};

void abort_without_kernels(const Card& card) {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(abort_without_kernels), &self);
  std::string beside = self.dli_fname;
  beside.replace(beside.rfind('/'), beside.npos, "/rocblas/library");
  std::string folder = setting("ROCBLAS_TENSILE_LIBPATH", beside.c_str());
  auto exists = [](const std::string& path) { return access(path.c_str(), R_OK) == 0; };
  // Every simulated card is of a revision that takes the strict set, if there is one.
  std::string set = card.processor;
  if (exists(folder + "/" + set + "-strict")) set += "-strict";
  size_t xnack = card.architecture.find("xnack");
  std::string variant = xnack == set.npos ? set : set + "-" + card.architecture.substr(xnack);
  if (exists(folder + "/" + variant)) {
    folder += "/" + variant;
  } else if (exists(folder + "/" + set)) {
    folder += "/" + set;
  }
  for (const char* stem : {"/TensileLibrary_lazy_", "/TensileLibrary_"}) {
    if (exists(folder + stem + set + ".dat")) return;
  }
  fprintf(stderr, "hip-sim: rocBLAS aborts: no Tensile library for %s in %s\n",
          card.processor.c_str(), folder.c_str());
  abort();
}

void check_types(const Gemm& gemm) {
  int in = gemm.a.type, out = gemm.d.type;
  bool narrow = in == F16 || in == BF16;
  bool known = narrow ? (out == in || out == F32) && gemm.compute_type == F32
                      : (in == F32 || in == F64) && out == in && gemm.compute_type == in;
  if (!known || gemm.b.type != in || gemm.c.type != out) {
    violation("rocBLAS has no GEMM from type %d to %d computed in %d", in, out, gemm.compute_type);
  }
}

void check_matrix(const Gemm& gemm, const Matrix& matrix, int64_t rows, int64_t columns, int device,
                  const char* name) {
  if (matrix.transposed) std::swap(rows, columns);
  if (matrix.leading < rows || matrix.leading < 1) {
    violation("%s has %ld rows but a leading dimension of %ld", name, long(rows),
              long(matrix.leading));
  }
  if (rows == 0 || columns == 0) return;
  if (matrix.batch_stride < 0) violation("%s has a negative batch stride", name);
  if (uintptr_t(matrix.data) % size_of(matrix.type)) violation("%s is misaligned", name);
  int64_t span = (gemm.batches - 1) * matrix.batch_stride + (columns - 1) * matrix.leading + rows;
  check_range(matrix.data, span * size_of(matrix.type), device, name);
}

void check_operands(const Gemm& gemm, int device) {
  check_matrix(gemm, gemm.a, gemm.m, gemm.k, device, "GEMM operand A");
  check_matrix(gemm, gemm.b, gemm.k, gemm.n, device, "GEMM operand B");
  check_matrix(gemm, gemm.c, gemm.m, gemm.n, device, "GEMM operand C");
  check_matrix(gemm, gemm.d, gemm.m, gemm.n, device, "GEMM operand D");
  if (gemm.c.data == gemm.d.data &&
      (gemm.c.leading != gemm.d.leading || gemm.c.batch_stride != gemm.d.batch_stride)) {
    violation("GEMM operands C and D share an address but not their strides");
  }
  if (gemm.batches > 1 && gemm.d.batch_stride == 0)
    violation("the batches of a GEMM share one output");
}

bool is_transposed(int operation) {
  if (operation != Plain && operation != Transposed)
    violation("%d is not a rocblas_operation", operation);
  return operation == Transposed;
}

int submit(void* pointer, Gemm gemm, const void* alpha, const void* beta, int algorithm) {
  Exclusive handle(pointer);
  sched_yield();  // Gives a racing thread time to show itself.
  std::lock_guard<std::recursive_mutex> guard(big_lock());
  int device = handle->device;
  require_current(device, "the rocBLAS handle");
  if (gemm.m < 0 || gemm.n < 0 || gemm.k < 0 || gemm.batches < 0)
    violation("a GEMM has a negative size");
  if (gemm.m == 0 || gemm.n == 0 || gemm.batches == 0) return Ok;
  if (algorithm != 0) violation("GEMM algorithm %d is not simulated", algorithm);
  if (handle->atomics_allowed)
    violation("a GEMM with atomics allowed does not give repeatable results");
  Stream& stream = stream_from(handle->stream);
  if (stream.capture && !handle->workspace)
    violation("a GEMM is captured with no workspace pinned");
  abort_without_kernels(cards()[device]);

  static const bool swapped = setting("HIP_SIM_SWAP_LEADING") == "1";
  if (swapped) std::swap(gemm.a.leading, gemm.b.leading);
  check_types(gemm);
  check_operands(gemm, device);
  auto scalar = [&](const void* value) {
    return gemm.compute_type == F64 ? *static_cast<const double*>(value)
                                    : *static_cast<const float*>(value);
  };
  gemm.alpha = scalar(alpha);
  gemm.beta = scalar(beta);
  gemm.faulty_from = cards()[device].processor == "gfx1201" ? 1 << 19 : INT64_MAX;
  // rocBLAS reports success when HIP refuses its launch.
  if (int status = InvalidValue; intercept("hipExtModuleLaunchKernel", status)) return Ok;
  if (stream.invalidated) return InternalError;
  stream.submit([gemm, device, workspace = handle->workspace, size = handle->workspace_size] {
    if (workspace) check_range(workspace, size, device, "the rocBLAS workspace");
    check_operands(gemm, device);
    multiply(gemm);
  });
  return Ok;
}

}  // namespace

extern "C" {

void rocblas_initialize() {
  if (cards().empty()) abort();
  abort_without_kernels(cards()[current_device()]);
}

const char* rocblas_status_to_string(int status) {
  switch (status) {
    case Ok: return "rocblas_status_success";
    case 2: return "rocblas_status_not_implemented";
    case MemoryError: return "rocblas_status_memory_error";
    default: return "rocblas_status_internal_error";
  }
}

int rocblas_get_version_string(char* version, size_t size) {
  SIM_CALL_UNLOCKED(InternalError);
  snprintf(version, size, "%d.0.0.simulated", rocm_major - 2);
  return Ok;
}

int rocblas_create_handle(void** out) {
  SIM_CALL(MemoryError);
  if (cards().empty()) return InternalError;
  require_no_capture(__func__);
  // On these cards it also makes a hipBLASLt handle, which allocates, fills, and exits on an error.
  if (const Card& card = cards()[current_device()]; card.processor.rfind("gfx12", 0) == 0) {
    if (card.memory - card.used < 26'214'400 || invalidate_captures()) {
      fputs("hip-sim: hipBLASLt exits\n", stderr);
      _exit(1);
    }
  }
  *out = new Handle{current_device()};
  add_handle("rocBLAS handle", *out);
  return Ok;
}

int rocblas_destroy_handle(void* handle) {
  SIM_CALL(InternalError);
  remove_handle("rocBLAS handle", handle);
  delete static_cast<Handle*>(handle);
  return Ok;
}

int rocblas_set_stream(void* handle, Stream* stream) {
  SIM_CALL_UNLOCKED(InternalError);
  Exclusive exclusive(handle);
  // It asks HIP about both.
  for (Stream* asked : {exclusive->stream, stream}) {
    if (asked) check_handle("stream", asked);
  }
  exclusive->stream = stream;
  return Ok;
}

int rocblas_set_atomics_mode(void* handle, int mode) {
  SIM_CALL_UNLOCKED(InternalError);
  Exclusive(handle)->atomics_allowed = mode != 0;
  return Ok;
}

int rocblas_set_workspace(void* pointer, void* workspace, size_t size) {
  SIM_CALL(InternalError);
  Exclusive handle(pointer);
  if (workspace) check_range(workspace, size, handle->device, "the rocBLAS workspace");
  handle->workspace = workspace;
  handle->workspace_size = size;
  return Ok;
}

int rocblas_gemm_ex(void* handle, int a_operation, int b_operation, int m, int n, int k,
                    const void* alpha, const void* a, int a_type, int lda, const void* b,
                    int b_type, int ldb, const void* beta, const void* c, int c_type, int ldc,
                    void* d, int d_type, int ldd, int compute_type, int algorithm, int32_t,
                    uint32_t) {
  SIM_CALL_UNLOCKED(InternalError);
  Gemm gemm{m,
            n,
            k,
            1,
            0,
            0,
            {a, a_type, lda, 0, is_transposed(a_operation)},
            {b, b_type, ldb, 0, is_transposed(b_operation)},
            {c, c_type, ldc, 0, false},
            {d, d_type, ldd, 0, false},
            compute_type,
            0};
  return submit(handle, gemm, alpha, beta, algorithm);
}

int rocblas_gemm_strided_batched_ex(void* handle, int a_operation, int b_operation, int m, int n,
                                    int k, const void* alpha, const void* a, int a_type, int lda,
                                    int64_t a_stride, const void* b, int b_type, int ldb,
                                    int64_t b_stride, const void* beta, const void* c, int c_type,
                                    int ldc, int64_t c_stride, void* d, int d_type, int ldd,
                                    int64_t d_stride, int batches, int compute_type, int algorithm,
                                    int32_t, uint32_t) {
  SIM_CALL_UNLOCKED(InternalError);
  Gemm gemm{m,
            n,
            k,
            batches,
            0,
            0,
            {a, a_type, lda, a_stride, is_transposed(a_operation)},
            {b, b_type, ldb, b_stride, is_transposed(b_operation)},
            {c, c_type, ldc, c_stride, false},
            {d, d_type, ldd, d_stride, false},
            compute_type,
            0};
  return submit(handle, gemm, alpha, beta, algorithm);
}

}  // extern "C"
