// Preloaded, this stands in for a bad disk under the folder $DISK_FOLDER, for as long as the file $DISK_SWITCH exists.
// That file's first letter says how: stuck, late, read-only or full.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static char state() {
  char letter = 0;
  int file = syscall(SYS_openat, AT_FDCWD, getenv("DISK_SWITCH"), O_RDONLY);
  if (file >= 0) {
    syscall(SYS_read, file, &letter, 1);
    syscall(SYS_close, file);
  }
  return letter;
}

static bool refuses(const char *path, bool writes) {
  const char *folder = getenv("DISK_FOLDER");
  if (!path || strncmp(path, folder, strlen(folder))) return false;
  while (state() == 's') usleep(20000);
  char letter = state();
  if (letter == 'l' && writes) usleep(400000);
  if (!writes || (letter != 'r' && letter != 'f')) return false;
  errno = letter == 'r' ? EROFS : ENOSPC;
  return true;
}

#define OPEN(name)                                                            \
  extern "C" int name(const char *path, int flags, ...) {                     \
    va_list rest;                                                             \
    va_start(rest, flags);                                                    \
    int mode = va_arg(rest, int);                                             \
    va_end(rest);                                                             \
    if (refuses(path, flags & (O_WRONLY | O_RDWR))) return -1;                \
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);                  \
  }
OPEN(open)
OPEN(open64)

#define LOOK(name, Second)                                                    \
  extern "C" int stand_in_##name(const char *path, Second) __asm__(#name);    \
  int stand_in_##name(const char *path, Second second) {                      \
    refuses(path, false);                                                     \
    return ((int (*)(const char *, Second))dlsym(RTLD_NEXT, #name))(path, second); \
  }
LOOK(access, int)
LOOK(stat, void *)
LOOK(stat64, void *)
