// Unwinding through frames of every shape, and the thunks and comdats that C++ brings.
// flags: -std=c++14 -Wno-deprecated
// needs: linux
#include <cassert>
#include <cstdarg>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

#define NOINLINE __attribute__((noinline))

static std::string trace;
struct Guard {
  char name;
  ~Guard() { trace += name; }
};

template <class T> NOINLINE long raise(T value) { throw value; }

// The unwinder must find the saved registers in a frame that is both realigned and grown.
NOINLINE static long through_frames(int depth, long kept, double real) {
  Guard guard{char('a' + depth)};
  alignas(64) volatile char aligned[64] = {};
  volatile char *grown = static_cast<char *>(__builtin_alloca(depth + 1));
  *grown = aligned[1];
  return (depth ? through_frames(depth - 1, kept * 3, real * 3) : raise(std::runtime_error("deep"))) + kept + real;
}

NOINLINE static int classify(int which) {
  try {
    try {
      Guard guard{'g'};
      return which == 0 ? raise(1) : which == 1 ? raise(2.5) : which == 2 ? raise("text") : 0;
    } catch (int value) {
      return 10 + value;
    } catch (const char *) {
      throw;
    }
  } catch (double value) {
    return value * 10;
  } catch (...) {
    return -1;
  }
}

NOINLINE static void only_ints() throw(int) { raise(1.0); }

struct Left { virtual ~Left() {} long left = 1; };
struct Right { virtual long sum(int count, ...) = 0; };
struct Both : Left, Right {
  // Its thunk must pass on the unnamed arguments, in registers and on the stack.
  long sum(int count, ...) override {
    va_list list;
    va_start(list, count);
    long total = left;
    while (count--) total += va_arg(list, int);
    va_end(list);
    return total;
  }
};

int main(int argc, char **) {
  std::vector<long> values{argc + 1, argc + 2};
  long first = values[0] * 7, second = values[1] * 11;
  double real = first / 4.0;
  try {
    through_frames(2, first, real);
    assert(false);
  } catch (const std::exception &error) {
    assert(error.what() == std::string("deep") && trace == "abc" && first == 14 && second == 33 && real == 3.5);
  }
  assert(classify(0) == 11 && classify(1) == 25 && classify(2) == -1 && classify(3) == 0 && trace == "abcgggg");

  std::set_unexpected([] { throw 5; });
  try {
    only_ints();
    assert(false);
  } catch (int value) {
    assert(value == 5);
  }
  Both both;
  Right *volatile right = &both;
  assert(right->sum(9, 1, 2, 3, 4, 5, 6, 7, 8, 9) == 46);
}
