// With this flag clang leaves fusing to the back end. Only a fused operation sees the last bit of the square.
// flags: -ffp-contract=fast
// needs: d
#include <assert.h>

static volatile double near = 1 + 0x1p-30, rounded = 1 + 0x1p-29, negated = -1 - 0x1p-29;

static double apart(void) {
#pragma clang fp contract(off)
    return near * near - rounded;
}

int main(void) {
    assert(near * near - rounded == 0x1p-60 && rounded - near * near == -0x1p-60);
    assert(near * near + negated == 0x1p-60 && negated + near * near == 0x1p-60);
    assert(apart() == 0);
}
