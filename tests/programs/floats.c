// long double, comparisons with NaN, and the math builtins that clang makes intrinsics of.
// flags: -fno-math-errno
// needs: d
#include <assert.h>
#include <math.h>

#define HIDE(x) ({ volatile __typeof__(x) hidden = (x); hidden; })

int main(void) {
  long double third = HIDE(1.0L) / 3;
  assert(third * 3 == 1 && third != (double)third && -third < 0 && (long)(third * 100) == 33);
  assert(fabsl(-third) == third && copysignl(2, -third) == -2 && sqrtl(HIDE(16.0L)) == 4 && fmaxl(third, NAN) == third);

  double nan = HIDE((double)NAN), one = HIDE(1.0);
  assert(!(nan < one) && !(nan >= one) && nan != nan && isunordered(one, nan) && !islessgreater(nan, one));
  assert(isnan(nan) && isinf(one / 0) && !isfinite(nan) && isnormal(one) && fpclassify(HIDE(1e-320)) == FP_SUBNORMAL);
  assert(signbit(-HIDE(0.0)) && fmin(nan, one) == 1 && fmod(HIDE(7.5), 2) == 1.5);

  assert(floor(HIDE(-2.5)) == -3 && ceilf(HIDE(2.25f)) == 3 && round(HIDE(2.5)) == 3 && rint(HIDE(2.5)) == 2);
  assert(nearbyint(HIDE(3.5)) == 4 && lround(HIDE(-2.5)) == -3 && lrintf(HIDE(2.5f)) == 2 && llroundl(third * 5) == 2);
  assert(pow(HIDE(2.0), HIDE(10.0)) == 1024 && __builtin_powi(HIDE(3.0), HIDE(-2)) == 1.0 / 9 && expf(HIDE(0.0f)) == 1);
  assert(sin(one) * sin(one) + cos(one) * cos(one) > 0.999 && log2l(HIDE(8.0L)) == 3 && ldexp(one, HIDE(-3)) == 0.125);
  int exponent;
  double whole;
  assert(__builtin_frexp(HIDE(48.0), &exponent) == 0.75 && exponent == 6 && modf(HIDE(-2.25), &whole) == -0.25 && whole == -2);

  // LLVM fuses a multiplication and an addition in one expression, and eggress must give the same result.
  double near = one + 0x1p-30;
  assert(near * near - (1 + 0x1p-29) == 0x1p-60);
  assert(HIDE(1.0 + 2.0i) * HIDE(3.0 + 4.0i) == -5.0 + 10.0i);
}
