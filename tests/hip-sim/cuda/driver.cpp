// libcuda.so.1 over the simulated HIP. Each function is defined against NVIDIA's own header, which
// also gives it the versioned name that the real driver exports.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "../core/code_object.h"

// HIP has CUDA's statuses, and its handles and flags are as wide.
template <class... Arguments>
static CUresult hip(const char* name, Arguments... arguments) {
  static void* library = dlopen("libamdhip64.so.6", RTLD_NOW);
  return reinterpret_cast<CUresult (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

static thread_local CUcontext current;

// Unlike HIP, CUDA gives a new thread no device.
template <class... Arguments>
static CUresult bound(const char* name, Arguments... arguments) {
  return current ? hip(name, arguments...) : CUDA_ERROR_INVALID_CONTEXT;
}

enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2, DEVICE_TO_DEVICE = 3 };

CUresult cuInit(unsigned flags) { return hip("hipInit", flags); }
CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult, const char** name) {
  return *name = "CUDA_ERROR_SIMULATED", CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) { return hip("hipGetDeviceCount", count); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return hip("hipDeviceGetName", name, size, device);
}
CUresult cuDeviceTotalMem(size_t* size, CUdevice device) {
  return hip("hipDeviceTotalMem", size, device);
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  static const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 7},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 5},
      {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, UINT16_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, UINT16_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 64 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4},
      {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 1},
      {CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 0},
      {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 0},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
  };
  auto known = values.find(attribute);
  if (known == values.end()) return CUDA_ERROR_INVALID_VALUE;
  return *value = known->second, CUDA_SUCCESS;
}

// A context is its device's ordinal plus one.
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return *context = reinterpret_cast<CUcontext>(intptr_t{device} + 1), CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext* context) { return *context = current, CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return context ? hip("hipSetDevice", int(reinterpret_cast<intptr_t>(context) - 1)) : CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* out, size_t size) { return bound("hipMalloc", out, size); }
CUresult cuMemFree(CUdeviceptr address) { return bound("hipFree", address); }
CUresult cuMemGetInfo(size_t* free, size_t* total) { return bound("hipMemGetInfo", free, total); }
CUresult cuMemHostAlloc(void** out, size_t size, unsigned flags) {
  return bound("hipHostMalloc", out, size, flags);
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr* out, void* host, unsigned flags) {
  return bound("hipHostGetDevicePointer", out, host, flags);
}
CUresult cuMemFreeHost(void* host) { return bound("hipHostFree", host); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return bound("hipMemcpyAsync", to, from, size, HOST_TO_DEVICE, stream);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return bound("hipMemcpyAsync", to, from, size, DEVICE_TO_HOST, stream);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return bound("hipMemcpyAsync", to, from, size, DEVICE_TO_DEVICE, stream);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  return bound("hipMemsetAsync", to, int{value}, size, stream);
}

CUresult cuStreamCreate(CUstream* out, unsigned flags) {
  return bound("hipStreamCreateWithFlags", out, flags);
}
CUresult cuStreamDestroy(CUstream stream) { return bound("hipStreamDestroy", stream); }
CUresult cuStreamSynchronize(CUstream stream) { return bound("hipStreamSynchronize", stream); }
CUresult cuEventCreate(CUevent* out, unsigned flags) {
  return bound("hipEventCreateWithFlags", out, flags);
}
CUresult cuEventDestroy(CUevent event) { return bound("hipEventDestroy", event); }
CUresult cuEventRecord(CUevent event, CUstream stream) {
  return bound("hipEventRecord", event, stream);
}
CUresult cuEventSynchronize(CUevent event) { return bound("hipEventSynchronize", event); }
// The real driver exports the first version too, which is the one that CUDA 11 has.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* out, CUevent start, CUevent end) {
  return bound("hipEventElapsedTime", out, start, end);
}

CUresult cuModuleLoadData(CUmodule* out, const void* image) {
  // CUDA copies the image, and HIP does not.
  sim::CodeObject header;
  memcpy(&header, image, sizeof header);
  size_t size = sizeof header + header.size;
  return bound("hipModuleLoadData", out, memcpy(malloc(size), image, size));
}
CUresult cuModuleUnload(CUmodule module) { return bound("hipModuleUnload", module); }
CUresult cuModuleGetFunction(CUfunction* out, CUmodule module, const char* name) {
  return bound("hipModuleGetFunction", out, module, name);
}
// Past 48 KiB, a launch needs the limit of its function raised.
static std::mutex limits_lock;
static std::map<CUfunction, unsigned> shared_limits;
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction) {
  if (attribute != CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  return *value = 0, CUDA_SUCCESS;
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  std::lock_guard guard(limits_lock);
  return shared_limits[function] = value, CUDA_SUCCESS;
}
CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void** arguments, void** extra) {
  if (std::lock_guard guard(limits_lock); shared > 48 << 10 && shared > shared_limits[function]) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return bound("hipModuleLaunchKernel", function, gx, gy, gz, bx, by, bz, shared, stream, arguments,
               extra);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return bound("hipStreamBeginCapture", stream, mode);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* out) {
  return bound("hipStreamEndCapture", stream, out);
}
CUresult cuGraphInstantiate(CUgraphExec* out, CUgraph graph, unsigned long long flags) {
  return bound("hipGraphInstantiateWithFlags", out, graph, flags);
}
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  return bound("hipGraphLaunch", graph, stream);
}
CUresult cuGraphExecDestroy(CUgraphExec graph) { return bound("hipGraphExecDestroy", graph); }
CUresult cuGraphDestroy(CUgraph graph) { return bound("hipGraphDestroy", graph); }
