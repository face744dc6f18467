// A stand-in for NVIDIA's libnvidia-ml.so.1. Each call replays the file that NVML_SCENE names, whose lines are:
//   card UUID NAME BYTES PARENT    a GPU, or with a PARENT of 0 or more a MIG instance of that card
//   use CARD PID BYTES TOLD        a process's memory from now on, and what the driver says that it is (-1: nothing)
//   lost CARD                      the card has fallen off the bus
#include <stdio.h>
#include <stdlib.h>

enum { OK, INVALID_ARGUMENT = 2, NOT_SUPPORTED, NO_PERMISSION, NOT_FOUND = 6, TOO_SMALL, LOST = 15, MOST = 8 };

typedef struct { unsigned pid; long long bytes, told; } Use;
typedef struct { char uuid[64], name[64]; long long total, used; int parent, parts, is_lost, users; Use uses[MOST]; } Card;
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned version; unsigned long long total, reserved, free, used; } MemoryV2;
typedef struct { unsigned pid; unsigned long long used; unsigned gpu_instance, compute_instance; } Process;

static __thread Card cards[MOST];
static __thread int count;

static void take_use(Card* card, Use use) {
  int slot = 0;
  while (slot < card->users && card->uses[slot].pid != use.pid) slot++;
  card->users += slot == card->users;
  card->used += use.bytes - card->uses[slot].bytes;
  card->uses[slot] = use;
}

// A handle is the number of a card's line, from 1.
static Card* read_card(long handle) {
  FILE* scene = fopen(getenv("NVML_SCENE"), "r");
  char line[256];
  for (count = 0; fgets(line, sizeof line, scene);) {
    Card card = {0};
    Use use;
    int number;
    if (sscanf(line, "card %63s %63s %lld %d", card.uuid, card.name, &card.total, &card.parent) == 4) {
      cards[count++] = card;
      if (card.parent >= 0) cards[card.parent].parts++;
    }
    if (sscanf(line, "use %d %u %lld %lld", &number, &use.pid, &use.bytes, &use.told) == 4) take_use(&cards[number], use);
    if (sscanf(line, "lost %d", &number) == 1) cards[number].is_lost = 1;
  }
  fclose(scene);
  return &cards[handle - 1];
}

static int find(int parent, unsigned index, long* handle) {
  read_card(1);
  for (int number = 0; number < count; number++) {
    if (cards[number].parent == parent && !index--) return *handle = number + 1, OK;
  }
  return NOT_FOUND;
}

static int list_processes(long handle, unsigned* size, Process* processes) {
  Card* card = read_card(handle);
  unsigned room = *size;
  if (card->is_lost) return LOST;
  if (getenv("NVML_LISTS_NOTHING")) return NOT_SUPPORTED;
  if ((*size = card->users) > room) return TOO_SMALL;
  for (int n = 0; n < card->users; n++) processes[n] = (Process){card->uses[n].pid, card->uses[n].told, -1, -1};
  return OK;
}

int nvmlInitWithFlags(unsigned flags) { return OK; }
int nvmlShutdown(void) { return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long* handle) { return find(-1, index, handle); }
int nvmlDeviceGetName(long handle, char* text, unsigned size) { return snprintf(text, size, "%s", read_card(handle)->name), OK; }
int nvmlDeviceGetUUID(long handle, char* text, unsigned size) { return snprintf(text, size, "%s", read_card(handle)->uuid), OK; }
int nvmlDeviceGetComputeRunningProcesses_v2(long handle, unsigned* size, Process* to) { return list_processes(handle, size, to); }

int nvmlDeviceGetCount_v2(unsigned* gpus) {
  long handle;
  for (*gpus = 0; find(-1, *gpus, &handle) == OK;) ++*gpus;
  return OK;
}

int nvmlDeviceGetMemoryInfo(long handle, Memory* memory) {
  Card* card = read_card(handle);
  *memory = (Memory){card->total, card->total - card->used, card->used};
  return card->is_lost ? LOST : card->parts ? NO_PERMISSION : OK;
}

#if !OLD_DRIVER
int nvmlDeviceGetComputeRunningProcesses_v3(long handle, unsigned* size, Process* to) { return list_processes(handle, size, to); }
int nvmlDeviceGetMigMode(long handle, unsigned* now, unsigned* next) { return *now = *next = read_card(handle)->parts > 0, OK; }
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
