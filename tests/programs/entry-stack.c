// __builtin_dwarf_cfa is the caller's stack pointer, also where unnamed arguments are saved below it.
#include <stdarg.h>
#define NI __attribute__((noinline))
static char *volatile seen;
NI void plain(void) { seen = __builtin_dwarf_cfa(); }
NI int variadic(int count, ...) {
    va_list list;
    va_start(list, count);
    seen = __builtin_dwarf_cfa();
    int first = va_arg(list, int);
    va_end(list);
    return first;
}
int main(void) {
    char *own;
    plain();
    __asm__ volatile("mv %0, sp" : "=r"(own));
    if (seen != own) return 1;
    seen = 0;
    return variadic(1, 7) != 7 || seen != own;
}
