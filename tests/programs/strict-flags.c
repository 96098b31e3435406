// Under FENV_ACCESS each operation raises the flags that IEEE 754 gives it, and no others.
// flags: -fno-math-errno
// needs: hard-float
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#pragma STDC FENV_ACCESS ON
volatile double big = 1e300, half = 2.5, missing = NAN, result;
volatile float small = 2.5f;
volatile long double wide = NAN, one = 1;
volatile long whole;
static int failures;
#define RAISES(flags, statement) \
    (feclearexcept(FE_ALL_EXCEPT), statement, fetestexcept(FE_ALL_EXCEPT) == (flags) || (failures++, puts(#statement)))
int main(void) {
    RAISES(0, result = rint(big));
    RAISES(0, result = rint(missing));
    RAISES(FE_INEXACT, result = rint(half));
    RAISES(FE_INEXACT, result = rintf(small));
    RAISES(0, result = nearbyint(half));
    RAISES(0, result = floor(big));
    RAISES(0, result = ceil(missing));
    RAISES(FE_INEXACT, whole = lrint(half));
    RAISES(FE_INVALID, whole = lrint(big));
    RAISES(0, whole = isless(missing, half));
    RAISES(0, whole = islessgreater(missing, half));
    RAISES(FE_INVALID, whole = missing < half);
    RAISES(0, whole = missing == half);
    RAISES(0, whole = isgreaterequal(wide, one));
    RAISES(0, result = fminl(wide, one));
    return failures;
}
