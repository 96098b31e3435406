// The conversions that GCC 12's libgcc lacks, for normal numbers and infinities. A half travels in the low 16 bits of
// a floating-point register, under ones.
#include <math.h>

typedef union { float carrier; unsigned bits; } Half;

float __extendhfsf2(float carrier) {
    unsigned bits = (Half){carrier}.bits, exponent = bits >> 10 & 31;
    float magnitude = exponent == 31 ? INFINITY : ldexpf(1024 + (bits & 1023), (int)exponent - 25);
    return bits & 0x8000 ? -magnitude : magnitude;
}

float __truncdfhf2(double value) {
    int exponent;
    unsigned significand = rint(frexp(fabs(value), &exponent) * 2048);
    unsigned magnitude = fabs(value) >= 65520 ? 0x7c00 : ((exponent + 13) << 10) + significand;
    return (Half){.bits = 0xffff0000 | (value < 0) << 15 | magnitude}.carrier;
}

float __truncsfhf2(float value) { return __truncdfhf2(value); }
