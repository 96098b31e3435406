// Control flow beyond branches and calls.
#include <assert.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

NOINLINE static int interpret(const char *code) {
  static void *const absolute[] = {&&increment, &&twice, &&stop};
  static const int relative[] = {0, &&twice - &&increment, &&stop - &&increment};
  int total = 0;
  goto *absolute[*code++ - '0'];
increment:
  total++;
  goto *(&&increment + relative[*code++ - '0']);
twice:
  total *= 2;
  goto *absolute[*code++ - '0'];
stop:
  return total;
}

// Deep enough to overflow the stack unless each call is a jump.
static long odd(long, long);
NOINLINE static long even(long n, long sum) {
  if (!n) return sum;
  __attribute__((musttail)) return odd(n - 1, sum + 2);
}
NOINLINE static long odd(long n, long sum) { __attribute__((musttail)) return even(n - 1, sum + 1); }

static jmp_buf escape;
NOINLINE static void leave(int with) { longjmp(escape, with); }
NOINLINE static int retry(int kept) {
  volatile int tries = 0;
  if (setjmp(escape) < 3) leave(++tries);
  return kept + tries;
}

// Would overflow the stack unless each round frees its array.
NOINLINE static int arrays(int size) {
  int sum = 0;
  for (int i = 0; i < 200; i++) {
    char array[size + i];
    memset(array, 1, sizeof array);
    sum += ((volatile char *)array)[size - 1];
  }
  return sum;
}

NOINLINE static double twice_over(int count, ...) {
  va_list first, second;
  va_start(first, count);
  va_copy(second, first);
  double sum = 0;
  for (int i = 0; i < count; i++) sum += va_arg(first, double) * va_arg(second, double);
  sum += va_arg(first, long double);
  va_end(first), va_end(second);
  return sum;
}

NOINLINE static void *callers_frame(void) { return __builtin_frame_address(1); }
NOINLINE static void *return_address(void) { return __builtin_return_address(0); }
NOINLINE static void *callers_return_address(void) { return __builtin_return_address(1); }
NOINLINE static int agrees_with_callee(void) { return callers_return_address() == __builtin_return_address(0); }

int main(void) {
  assert(interpret("0011012") == 18 && even(2000000, 0) == 3000000 && retry(10) == 13);
  assert(arrays(100000) == 200 && twice_over(3, 1.0, 2.0, 3.0, 0.5L) == 14.5);
  assert(callers_frame() == __builtin_frame_address(0) && agrees_with_callee());
  char *after_call = return_address();
  assert(after_call > (char *)main && after_call < (char *)main + 4096);
}
