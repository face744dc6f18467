// "sim": a device for Paddle's plug-in interface, with SIM_DEVICE_MIB of memory and no kernels.
// Paddle's real device allocator and counters run on it, and its ops fall back to the CPU.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "paddle/phi/backends/device_ext.h"

namespace {

std::atomic<size_t> taken_bytes;

size_t TotalBytes() {
  const char* setting = std::getenv("SIM_DEVICE_MIB");
  return static_cast<size_t>(setting ? std::atol(setting) : 1024) * 1024 * 1024;
}

template <typename... Arguments>
void DoNothing(C_Status (*&entry)(Arguments...)) {
  entry = [](Arguments...) { return C_SUCCESS; };
}

// By system call, so that memray is as blind to it as to cudaMalloc.
C_Status Allocate(const C_Device, void** block, size_t bytes) {
  if (taken_bytes.fetch_add(bytes) + bytes > TotalBytes()) {
    taken_bytes -= bytes;
    return C_FAILED;
  }
  long address = syscall(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | MAP_PRIVATE, -1, 0);
  *block = reinterpret_cast<void*>(address);
  return C_SUCCESS;
}

C_Status Release(const C_Device, void* block, size_t bytes) {
  taken_bytes -= bytes;
  return syscall(SYS_munmap, block, bytes) ? C_FAILED : C_SUCCESS;
}

C_Status Copy(const C_Device, void* target, const void* source, size_t bytes) {
  std::memmove(target, source, bytes);
  return C_SUCCESS;
}

C_Status Describe(const C_Device, size_t* total, size_t* free) {
  *total = TotalBytes();
  *free = *total - taken_bytes;
  return C_SUCCESS;
}

template <size_t kValue>
C_Status Answer(size_t* answer) {
  *answer = kValue;
  return C_SUCCESS;
}

}  // namespace

void InitPlugin(CustomRuntimeParams* params) {
  PADDLE_CUSTOM_RUNTIME_CHECK_VERSION(params);
  static char name[] = "sim", version[] = "1";
  params->device_type = name;
  params->sub_device_type = version;

  C_DeviceInterface& api = *params->interface = {};
  api.size = sizeof api;
  [](auto&... entries) { (DoNothing(entries), ...); }(
      api.initialize, api.finalize, api.init_device, api.deinit_device, api.set_device, api.create_stream,
      api.destroy_stream, api.query_stream, api.create_event, api.destroy_event, api.record_event, api.query_event,
      api.stream_wait_event, api.synchronize_device, api.synchronize_stream, api.synchronize_event);

  api.get_device_count = Answer<1>;
  api.get_device_list = Answer<0>;
  api.get_device = [](const C_Device device) { return device->id = 0, C_SUCCESS; };
  api.device_min_chunk_size = [](const C_Device, size_t* bytes) { return Answer<256>(bytes); };
  api.device_memory_stats = Describe;
  api.device_memory_allocate = Allocate;
  api.device_memory_deallocate = Release;
  api.host_memory_allocate = [](const C_Device, void** block, size_t bytes) {
    return (*block = std::malloc(bytes)) ? C_SUCCESS : C_FAILED;
  };
  api.host_memory_deallocate = [](const C_Device, void* block, size_t) { return std::free(block), C_SUCCESS; };
  api.memory_copy_h2d = api.memory_copy_d2h = api.memory_copy_d2d = Copy;
}
