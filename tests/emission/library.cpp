// A shared library. The program replaces `replaced` and `shared`, and catches what `fail` throws.
extern "C" {
int shared = 1;
__thread int per_thread = 20;
static __thread int calls;
__attribute__((visibility("hidden"))) int concealed = 300;
__attribute__((weak, noinline)) int replaced() { return 0; }
extern int (*const pointer)() = replaced;

static int chosen_version() { return 50000; }
void *choose() { return (void *)chosen_version; }
int chosen() __attribute__((ifunc("choose")));

__attribute__((noinline)) void fail(int code) { throw code; }

int total(int selector) {
    try {
        switch (selector) {
        case 0: fail(1);
        case 1: concealed++;
        case 2: per_thread++;
        case 3: calls += replaced();
        case 4: shared++;
        case 5: calls++;
        }
    } catch (long) {
        return -1;
    }
    return shared + per_thread + concealed + calls + pointer() + chosen();
}
}
