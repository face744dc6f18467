// A stand-in for NVIDIA's libnvidia-ml.so.1. Each call replays the file that NVML_SCENE names, whose lines are:
//   gpu UUID NAME BYTES PARENT     a GPU, or with a PARENT of 0 or more a MIG instance of that GPU
//   use GPU PID BYTES TOLD         a process's memory from now on, and what the driver says that it is (-1: nothing)
//   lost GPU                       the GPU has fallen off the bus
#include <stdio.h>
#include <stdlib.h>

enum { OK, INVALID_ARGUMENT = 2, NOT_SUPPORTED, NO_PERMISSION, NOT_FOUND = 6, TOO_SMALL, LOST = 15, MOST = 8 };

typedef struct { unsigned pid; long long bytes, told; } Use;
typedef struct { char uuid[64], name[64]; long long total, used; int parent, parts, is_lost, users; Use uses[MOST]; } Device;
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned version; unsigned long long total, reserved, free, used; } MemoryV2;
typedef struct { unsigned pid; unsigned long long used; unsigned gpu_instance, compute_instance; } Process;

static __thread Device devices[MOST];
static __thread int count;

static void take_use(Device* device, Use use) {
  int slot = 0;
  while (slot < device->users && device->uses[slot].pid != use.pid) slot++;
  device->users += slot == device->users;
  device->used += use.bytes - device->uses[slot].bytes;
  device->uses[slot] = use;
}

// A handle is the number of a GPU's line, from 1.
static Device* read_device(long handle) {
  FILE* scene = fopen(getenv("NVML_SCENE"), "r");
  char line[256];
  for (count = 0; fgets(line, sizeof line, scene);) {
    Device device = {0};
    Use use;
    int number;
    if (sscanf(line, "gpu %63s %63s %lld %d", device.uuid, device.name, &device.total, &device.parent) == 4) {
      devices[count++] = device;
      if (device.parent >= 0) devices[device.parent].parts++;
    }
    if (sscanf(line, "use %d %u %lld %lld", &number, &use.pid, &use.bytes, &use.told) == 4) take_use(&devices[number], use);
    if (sscanf(line, "lost %d", &number) == 1) devices[number].is_lost = 1;
  }
  fclose(scene);
  return &devices[handle - 1];
}

static int find(int parent, unsigned index, long* handle) {
  read_device(1);
  for (int number = 0; number < count; number++) {
    if (devices[number].parent == parent && !index--) return *handle = number + 1, OK;
  }
  return NOT_FOUND;
}

static int list_processes(long handle, unsigned* size, Process* processes) {
  Device* device = read_device(handle);
  unsigned capacity = *size;
  if (device->is_lost) return LOST;
  if (getenv("NVML_LISTS_NOTHING")) return NOT_SUPPORTED;
  if ((*size = device->users) > capacity) return TOO_SMALL;
  for (int n = 0; n < device->users; n++) processes[n] = (Process){device->uses[n].pid, device->uses[n].told, -1, -1};
  return OK;
}

int nvmlInitWithFlags(unsigned flags) { return OK; }
int nvmlShutdown(void) { return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long* handle) { return find(-1, index, handle); }
int nvmlDeviceGetName(long handle, char* text, unsigned size) { return snprintf(text, size, "%s", read_device(handle)->name), OK; }
int nvmlDeviceGetUUID(long handle, char* text, unsigned size) { return snprintf(text, size, "%s", read_device(handle)->uuid), OK; }
int nvmlDeviceGetComputeRunningProcesses_v2(long handle, unsigned* size, Process* to) { return list_processes(handle, size, to); }

int nvmlDeviceGetCount_v2(unsigned* gpus) {
  long handle;
  for (*gpus = 0; find(-1, *gpus, &handle) == OK;) ++*gpus;
  return OK;
}

int nvmlDeviceGetMemoryInfo(long handle, Memory* memory) {
  Device* device = read_device(handle);
  *memory = (Memory){device->total, device->total - device->used, device->used};
  return device->is_lost ? LOST : device->parts ? NO_PERMISSION : OK;
}

#if !OLD_DRIVER
int nvmlDeviceGetComputeRunningProcesses_v3(long handle, unsigned* size, Process* to) { return list_processes(handle, size, to); }
int nvmlDeviceGetMigMode(long handle, unsigned* now, unsigned* next) { return *now = *next = read_device(handle)->parts > 0, OK; }
int nvmlDeviceGetMaxMigDeviceCount(long handle, unsigned* most) { return *most = 7, OK; }
int nvmlDeviceGetMigDeviceHandleByIndex(long handle, unsigned index, long* part) { return find(handle - 1, index, part); }
int nvmlDeviceGetGpuInstanceId(long handle, unsigned* id) { return *id = handle, OK; }
int nvmlDeviceGetComputeInstanceId(long handle, unsigned* id) { return *id = 0, OK; }

int nvmlDeviceGetMemoryInfo_v2(long handle, MemoryV2* memory) {
  Memory old;
  int status = nvmlDeviceGetMemoryInfo(handle, &old);
  if (memory->version != (2 << 24 | sizeof *memory)) return INVALID_ARGUMENT;
  *memory = (MemoryV2){memory->version, old.total, 0, old.free, old.used};
  return status;
}
#endif
