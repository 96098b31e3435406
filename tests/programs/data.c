// flags: -fcommon
// Every kind of global definition: sections, thread-local and common data, aliases and constructors.
// needs: rv64
#include <stdio.h>

struct packed { unsigned low : 3; signed middle : 11; unsigned long high : 45; } __attribute__((packed));
struct packed fields = {5, -300, 0x123456789ab};
const char bytes[] = "quote \" backslash \\ digits \0011\377\n";
const char *const table[] = {"one", "two", bytes + 6};
long double wide = 1.0L / 3;
_Alignas(4096) char page[3] = {1};
char huge[1 << 30];
int common;
__thread int counter = 7, zeroed;
extern int absent __attribute__((weak));
extern int other_name __attribute__((alias("counter_start")));
int counter_start = 11;

__attribute__((section("entries"), used)) static const int first = 1;
__attribute__((section("entries"), used, retain)) static const int second = 2;
extern const int __start_entries[], __stop_entries[];

static int order;
__attribute__((constructor(2000))) static void later(void) { order = order * 10 + puts("later") * 0 + 2; }
__attribute__((constructor(300))) static void sooner(void) { order = order * 10 + puts("sooner") * 0 + 1; }
__attribute__((destructor)) static void last(void) { puts("last"); }
__attribute__((section(".text.own"), aligned(64), noinline)) int placed(int x) { return x + counter++ + zeroed; }

int main(void) {
    volatile int index = 2;
    int entries = 0;
    for (const int *entry = __start_entries; entry < __stop_entries; entry++) entries += *entry;
    huge[sizeof huge - index] = 1;
    printf("%u %d %lx %.20Lf\n", fields.low, fields.middle, (unsigned long)fields.high, wide);
    printf("%.13s %d %d %s\n", table[index], bytes[index + 25], bytes[index + 27], table[index - 1]);
    char *volatile address = page;
    printf("%d %d %d %d\n", (int)((long)address % 4096), huge[index], common, &absent == 0);
    printf("%d %d %d %d\n", other_name, entries, order, placed(index));
}
