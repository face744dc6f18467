#include <cstring>

namespace decoder {
char* volatile last;
__attribute__((noinline)) void make_scratch(int size) {
  last = new char[size];
  std::memset(last, 1, size);
  last[0] = 2;
}
}  // namespace decoder

extern "C" int decode_secret_format(int size) {
  decoder::make_scratch(size);
  return decoder::last[0];
}
