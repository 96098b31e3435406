// needs: linux
/* Locals whose scopes never meet share stack, and those whose scopes do meet keep their contents. */
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#define KEEP __attribute__((noinline))

KEEP void fill(char *bytes, int size, int mark) { memset(bytes, mark, size); }

KEEP void expect(const char *bytes, int size, int mark) {
    for (int index = 0; index < size; index++)
        if (bytes[index] != mark) printf("local %d was overwritten\n", mark), exit(1);
}

template <int Mark, int Align = 1> struct Local {
    alignas(Align) char bytes[1024 + 8 * Mark];
    Local() { fill(bytes, sizeof bytes, Mark); }
    ~Local() { expect(bytes, sizeof bytes, Mark); }
};

KEEP void throw_if(bool condition) { if (condition) throw 1; }

static char *lowest;
KEEP void note_depth() { lowest = (char *)__builtin_frame_address(0); }

#define CASE(n) case n: { Local<n, 1 << n % 5> local; throw_if(n % 3 == 0); break; }
KEEP void cases(int rounds) {
    Local<20> lasting;
    for (int round = 0; round < rounds; round++) {
        try {
            switch (round % 8) { CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) }
        } catch (int) {
            Local<21> handling;
        }
        if (round & 1) { Local<22> outer; { Local<23> inner; } }
    }
    note_depth();
}

/* After the second return, `kept` is alive on a path where the graph has not started it. */
static jmp_buf again;
static char *volatile kept_at;
KEEP void second_return() {
    if (setjmp(again)) {
        { Local<24> other; }
        return expect(kept_at, 1024, 25);
    }
    char kept[1024];
    fill(kept_at = kept, sizeof kept, 25);
    longjmp(again, 1);
}

int main() {
    second_return();
    note_depth();
    char *top = lowest;
    cases(16);
#ifdef __OPTIMIZE__
    /* Three of the twelve are alive at once. */
    if (top - lowest > 4096) return printf("the frame has %ld bytes\n", (long)(top - lowest));
#endif
}
