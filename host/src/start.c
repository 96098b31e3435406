/* Lets a bare-metal program on picolibc run as a process of QEMU's user mode: the entry point, and what picolibc
   expects of an operating system, by Linux's system calls. A program may define any of these for itself. */

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#define WEAK __attribute__((weak))

enum {
    UNLINKAT = 35, OPENAT = 56, CLOSE = 57, SEEK = 62, READ = 63, WRITE = 64, EXIT_GROUP = 94, SETITIMER = 103,
    KILL = 129, GETPID = 172, MMAP = 222, CLOCK_GETTIME = __riscv_xlen == 32 ? 403 : 113,
    CURRENT_FOLDER = -100,
};

/* Gives -1 and sets errno on failure. The common error numbers are the same in picolibc. */
static long system_call(long number, const long arguments[6]) {
    register long a0 __asm__("a0") = arguments[0], a1 __asm__("a1") = arguments[1], a2 __asm__("a2") = arguments[2];
    register long a3 __asm__("a3") = arguments[3], a4 __asm__("a4") = arguments[4], a5 __asm__("a5") = arguments[5];
    register long a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a7) : "memory");
    long result = a0;
    if (result >= 0 || result < -4095) return result;
    errno = -result;
    return -1;
}
#define LINUX(number, ...) system_call(number, (const long[6]){__VA_ARGS__})

/* Files. */

WEAK ssize_t read(int file, void *bytes, size_t count) { return LINUX(READ, file, (long)bytes, count); }
WEAK ssize_t write(int file, const void *bytes, size_t count) { return LINUX(WRITE, file, (long)bytes, count); }
WEAK int close(int file) { return LINUX(CLOSE, file); }
WEAK int unlink(const char *path) { return LINUX(UNLINKAT, CURRENT_FOLDER, (long)path); }

WEAK int open(const char *path, int flags, ...) {
    long theirs = (flags & O_ACCMODE) | (flags & O_CREAT ? 0100 : 0) | (flags & O_EXCL ? 0200 : 0) |
                  (flags & O_TRUNC ? 01000 : 0) | (flags & O_APPEND ? 02000 : 0);
    return LINUX(OPENAT, CURRENT_FOLDER, (long)path, theirs, 0666);
}

WEAK off_t lseek(int file, off_t offset, int origin) {
    if (__riscv_xlen == 64) return LINUX(SEEK, file, offset, origin);
    int64_t position;
    return LINUX(SEEK, file, (int64_t)offset >> 32, offset, (long)&position, origin) < 0 ? -1 : position;
}

/* The standard streams. */

static struct { char bytes[4096]; long start, end; } input, output;

static int flush_output(FILE *stream) {
    for (long count; output.start < output.end; output.start += count) {
        count = LINUX(WRITE, STDOUT_FILENO, (long)&output.bytes[output.start], output.end - output.start);
        if (count < 0) return EOF;
    }
    output.start = output.end = 0;
    return 0;
}

static int put_output(char byte, FILE *stream) {
    if (output.end == sizeof output.bytes && flush_output(stream) == EOF) return EOF;
    output.bytes[output.end++] = byte;
    return (unsigned char)byte;
}

static int put_error(char byte, FILE *stream) {
    return LINUX(WRITE, STDERR_FILENO, (long)&byte, 1) == 1 ? (unsigned char)byte : EOF;
}

static int get_input(FILE *stream) {
    if (input.start >= input.end) {
        input.start = 0;
        input.end = LINUX(READ, STDIN_FILENO, (long)input.bytes, sizeof input.bytes);
        if (input.end <= 0) return input.end == 0 ? _FDEV_EOF : _FDEV_ERR;
    }
    return (unsigned char)input.bytes[input.start++];
}

static FILE streams[] = {
    FDEV_SETUP_STREAM(NULL, get_input, NULL, _FDEV_SETUP_READ),
    FDEV_SETUP_STREAM(put_output, NULL, flush_output, _FDEV_SETUP_WRITE),
    FDEV_SETUP_STREAM(put_error, NULL, NULL, _FDEV_SETUP_WRITE),
};
WEAK FILE *const stdin = &streams[0];
WEAK FILE *const stdout = &streams[1];
WEAK FILE *const stderr = &streams[2];

/* The process, and time. */

WEAK void _exit(int status) {
    flush_output(NULL);
    for (;;) LINUX(EXIT_GROUP, status);
}

WEAK pid_t getpid(void) { return LINUX(GETPID, 0); }
WEAK int kill(pid_t process, int signal) { return LINUX(KILL, process, signal); }

WEAK unsigned alarm(unsigned seconds) {
    long timer[4] = {0, 0, seconds, 0}, old[4] = {0};
    LINUX(SETITIMER, 0, (long)timer, (long)old);
    return old[2];
}

static int64_t microseconds(int clock) {
    int64_t time[2] = {0};
    LINUX(CLOCK_GETTIME, clock, (long)time);
    return time[0] * 1000000 + time[1] / 1000;
}

WEAK int gettimeofday(struct timeval *time, void *zone) {
    int64_t now = microseconds(0);
    *time = (struct timeval){now / 1000000, now % 1000000};
    return 0;
}

WEAK clock_t times(struct tms *used) {
    enum { PROCESS_CLOCK = 2 };
    *used = (struct tms){.tms_utime = microseconds(PROCESS_CLOCK) * CLOCKS_PER_SEC / 1000000};
    return used->tms_utime;
}

/* Memory. Only the pages that are touched cost anything. */

static char *map(long size) {
    enum { READ_WRITE = 3, PRIVATE_ANONYMOUS_UNRESERVED = 0x4022 };
    return (char *)LINUX(MMAP, 0, size, READ_WRITE, PRIVATE_ANONYMOUS_UNRESERVED, -1);
}

WEAK void *sbrk(ptrdiff_t change) {
    enum { HEAP_BYTES = 1 << 29 };
    static char *heap;
    static long used;
    if (!heap) heap = map(HEAP_BYTES);
    if (heap == (char *)-1 || change > HEAP_BYTES - used || change < -used) {
        errno = ENOMEM;
        return (void *)-1;
    }
    used += change;
    return heap + used - change;
}

/* Atomic operations that the machine lacks. There is one thread, so plain ones will do. */

#define ATOMIC(result, name, size, ...) \
    WEAK result atomic_##name##size(__VA_ARGS__) __asm__("__atomic_" #name "_" #size); \
    result atomic_##name##size(__VA_ARGS__)
#define UPDATE(name, size, T, new) ATOMIC(T, name, size, T *place, T value) { T old = *place; *place = new; return old; }
#define ATOMICS(size, T) \
    ATOMIC(T, load, size, T *place) { return *place; } \
    ATOMIC(void, store, size, T *place, T value) { *place = value; } \
    ATOMIC(bool, compare_exchange, size, T *place, T *expected, T value) { \
        if (*place != *expected) return *expected = *place, false; \
        return *place = value, true; \
    } \
    UPDATE(exchange, size, T, value) UPDATE(fetch_add, size, T, old + value) UPDATE(fetch_sub, size, T, old - value) \
    UPDATE(fetch_and, size, T, old & value) UPDATE(fetch_or, size, T, old | value) \
    UPDATE(fetch_xor, size, T, old ^ value) UPDATE(fetch_nand, size, T, ~(old & value))
ATOMICS(1, uint8_t) ATOMICS(2, uint16_t) ATOMICS(4, uint32_t) ATOMICS(8, uint64_t)

/* Thread-local variables. */

typedef struct {
#if __riscv_xlen == 32
    uint32_t type, offset, address, physical, stored, size, flags, align;
#else
    uint32_t type, flags;
    uint64_t offset, address, physical, stored, size, align;
#endif
} Segment;

static char *thread_block;

/* For position-independent code. The psABI biases the offset by 2 KiB. */
WEAK void *__tls_get_addr(const long module_and_offset[2]) { return thread_block + module_and_offset[1] + 0x800; }

static void set_up_thread(const long *auxiliary) {
    enum { SEGMENTS = 3, SEGMENT_COUNT = 5, THREAD_LOCAL = 7 };
    const Segment *segments = NULL;
    long count = 0;
    for (; auxiliary[0]; auxiliary += 2) {
        if (auxiliary[0] == SEGMENTS) segments = (const Segment *)auxiliary[1];
        if (auxiliary[0] == SEGMENT_COUNT) count = auxiliary[1];
    }
    for (const Segment *segment = segments; segment < segments + count; segment++) {
        if (segment->type != THREAD_LOCAL || segment->size == 0) continue;
        thread_block = map(segment->size + segment->align);
        thread_block += -(uintptr_t)thread_block & (segment->align - 1);
        memcpy(thread_block, (const void *)(uintptr_t)segment->address, segment->stored);
        __asm__ volatile("mv tp, %0" : : "r"(thread_block) : "memory");
    }
}

/* Constructors, destructors and `atexit`. From version 1.8.10, picolibc's own need its linker script. */

typedef void Action(void);
extern WEAK Action *__preinit_array_start[], *__preinit_array_end[], *__init_array_start[], *__init_array_end[];
extern WEAK Action *__fini_array_start[], *__fini_array_end[];

static struct { void (*function)(void *); void *argument; } handlers[256];
static size_t handler_count;

WEAK int __cxa_atexit(void (*function)(void *), void *argument, void *library) {
    if (handler_count == sizeof handlers / sizeof *handlers) return -1;
    handlers[handler_count].function = function;
    handlers[handler_count++].argument = argument;
    return 0;
}

static void call(void *action) { ((Action *)action)(); }
WEAK int atexit(Action *action) { return __cxa_atexit(call, action, NULL); }

WEAK void exit(int status) {
    while (handler_count > 0) {
        handler_count--;
        handlers[handler_count].function(handlers[handler_count].argument);
    }
    for (size_t left = __fini_array_end - __fini_array_start; left > 0; left--) __fini_array_start[left - 1]();
    _exit(status);
}

static void construct(Action **first, Action **end) {
    while (first < end) (*first++)();
}

/* The entry point. The stack holds the count of the arguments, then those, the environment and the auxiliary vector. */

WEAK void *__dso_handle;
int main(int count, char **arguments, char **environment);

__attribute__((used)) static void enter(long *stack) {
    char **arguments = (char **)&stack[1], **environment = &arguments[stack[0] + 1], **end = environment;
    while (*end) end++;
    set_up_thread((const long *)(end + 1));
    environ = environment;
    construct(__preinit_array_start, __preinit_array_end);
    construct(__init_array_start, __init_array_end);
    exit(main(stack[0], arguments, environment));
}

__asm__(".pushsection .text\n.globl _start\n_start:\n"
        ".option push\n.option norelax\nlla gp, __global_pointer$\n.option pop\n"
        "mv a0, sp\ntail enter\n.popsection");
