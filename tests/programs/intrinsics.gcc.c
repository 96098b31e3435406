#include <assert.h>
#include <fenv.h>
#include <math.h>
#include <string.h>

int classes(double), compare_both_ways(long, long), add_misaligned(void *);
signed char saturate_signed(float);
unsigned long saturate_unsigned(double);
double minimum(double, double), rounding_gap(void);
short shift_saturating(short, short);
const char *relative(void);
long gather(long *, long), pass_twice(long *);
unsigned char count_round(unsigned char *, unsigned char *);
__int128 third_unnamed(int, ...), double_atomically(__int128 *, __int128);
_Bool quietly_less(double, double);

int main(void) {
  assert(classes(NAN) == 1 && classes(-__builtin_nans("")) == 5 && classes(INFINITY) == 0 && classes(-INFINITY) == 8);
  assert(classes(1) == 2 && classes(0.0) == 2 && classes(-0.0) == 10 && classes(1e-320) == 10 && classes(-1e-320) == 2);
  assert(saturate_signed(NAN) == 0 && saturate_signed(127.9) == 127 && saturate_signed(128) == 127);
  assert(saturate_signed(-127.9) == -127 && saturate_signed(-INFINITY) == -128);
  assert(saturate_unsigned(-5) == 0 && saturate_unsigned(0x1p63) == 1UL << 63 && saturate_unsigned(0x1p64) == -1UL);
  assert(isnan(minimum(1, NAN)) && signbit(minimum(0.0, -0.0)) && minimum(2, 1) == 1);
  assert(compare_both_ways(-1, 1) == -9 && compare_both_ways(2, 1) == 11 && compare_both_ways(3, 3) == 0);
  assert(shift_saturating(-3, 2) == -12 && shift_saturating(1, 15) == 32767 && shift_saturating(-3, 14) == -32768);

  long table[] = {10, 11, 12};
  assert(!strcmp(relative(), "word") && gather(table, 0) == 12 && gather(table, 1) == 10 && pass_twice(table) == 20);
  assert(third_unnamed(3, 1L, 2L, (__int128)5 << 70) == (__int128)5 << 70);

  unsigned char up = 1, down = 1;
  assert(count_round(&up, &down) == 1 && up == 2 && down == 0 && count_round(&up, &down) == 2 && up == 0 && down == 2);
  _Alignas(8) char bytes[16] = {[6] = 1, [8] = 1};
  assert(add_misaligned(bytes + 6) == 0x10006);
  __int128 wide;
  assert(double_atomically(&wide, 1UL << 63) == (__int128)1 << 64 && wide == (__int128)1 << 64);

  assert(rounding_gap() == 0x1p-54 && fegetround() == FE_TONEAREST);
  feclearexcept(FE_ALL_EXCEPT);
  assert(quietly_less(1, 2) && !quietly_less(NAN, 2) && !fetestexcept(FE_INVALID));
}
