// Uses each thing that a program needs of its start-up code.
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

_Thread_local _Alignas(256) int local = 7;
_Atomic long long wide = 12345678900;
volatile double square = 2.25;

__attribute__((constructor)) static void early(void) { printf("early "); }
static void late(void) { printf("late "); }
__attribute__((destructor)) static void last(void) { puts("last"); }

int main(int count, char **arguments) {
    char *text = calloc(1, 20 << 20);
    FILE *file = fopen("file", "w+");
    if (!text || !file || fputs("hello", file) < 0 || fseek(file, 2, SEEK_SET) || !fgets(text, 4, file)) return 1;
    if (fopen("absent", "r") || errno != ENOENT || getchar() != EOF) return 2;
    if (!strstr(arguments[0], "program") || time(NULL) < 1000000000 || clock() == (clock_t)-1) return 3;
    printf("%d %d %lld %g %s ", count, local, ++wide, sqrt(square), text);
    return atexit(late);
}
