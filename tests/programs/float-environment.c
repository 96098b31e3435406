// What `sqrt` and the classification macros do to `errno` and to the exception flags.
// needs: linux
#include <assert.h>
#include <errno.h>
#include <fenv.h>
#include <math.h>

static volatile double values[] = {6.25, -0.0, -1, NAN, INFINITY};

int main(void) {
    errno = 0;
    assert(sqrt(values[0]) == 2.5 && sqrtf(values[0]) == 2.5f && signbit(sqrt(values[1])) && errno == 0);
    assert(isnan(sqrt(values[3])) && isinf(sqrtf(values[4])) && errno == 0);
    assert(isnan(sqrt(values[2])) && errno == EDOM);
    errno = 0;
    assert(isnan(sqrtf(values[2])) && errno == EDOM);

    feclearexcept(FE_ALL_EXCEPT);
    assert(isfinite(values[0]) && !isfinite(values[3]) && !isfinite(values[4]) && fpclassify(values[3]) == FP_NAN);
    assert(!fetestexcept(FE_INVALID));
}
