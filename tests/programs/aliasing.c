// Loads and stores that may meet keep their order, whatever their types and objects suggest.
#include <stdlib.h>
#define KEEP __attribute__((noinline))
struct inner { int a, b; };
struct outer { long tag; struct inner first, second; };
union word { float real; unsigned bits; };
int left[4], right[4];
extern int second_name[4] __attribute__((alias("left")));

// Each stores a slow value, so that the load after it would gain by going first.
KEEP int nested(struct outer *o, struct inner *i, int x) { o->second.b = x * x * x; return i->b * 3; }
KEEP int field_as_scalar(struct inner *i, int *p, int x) { i->a = x * x * x; return *p * 3; }
KEEP int as_bytes(int *p, unsigned char *c, int x) { *p = x * x * x; return *c * 3; }
KEEP unsigned punned(union word *a, union word *b, float x) { a->real = x * x * x; return b->bits >> 20; }
KEEP int by_either(int which, int at, int x) { (which ? left : right)[at] = x * x * x; return left[x - 1] * 3; }
KEEP int by_two_names(int at, int x) { left[at] = x * x * x; return second_name[x - 1] * 3; }
KEEP int through_parameter(int *p, int x) { *p = x * x * x; return right[1] * 3; }
KEEP int from_restrict(int *restrict p, int **kept, int x) { *(int *volatile *)kept = p; *p = x * x * x; return **(int *volatile *)kept * 3; }
// A store gives allocated memory a new type, so it may not pass the load or the store before it.
KEEP int retyped(int **p, float *q, int x) { int old = **p; **p = x * x * x; *q = 1; return old; }

int main(void) {
    static volatile int two = 2;
    struct outer o = {0};
    union word w = {0};
    int n = 0, *kept, *fresh = calloc(1, sizeof(int));
    if (nested(&o, &o.second, two) != 24 || field_as_scalar(&o.first, &o.first.a, two) != 24) return 1;
    if (as_bytes(&n, (unsigned char *)&n, two) != 24 || punned(&w, &w, two) != 0x410) return 2;
    if (by_either(two, 1, two) != 24 || by_two_names(2, two + 1) != 81) return 3;
    if (through_parameter(right + two - 1, two) != 24 || from_restrict(&n, &kept, two + 1) != 81) return 4;
    return retyped(&fresh, (float *)fresh, two) != 0 || *(volatile float *)fresh != 1;
}
