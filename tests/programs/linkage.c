// Symbols of every binding, in code that is fit for a shared library.
// flags: -fPIC -fcommon
// needs: linux
#include <assert.h>
#include <pthread.h>

int table[3] = {1, 2, 3}, tentative;
extern int other_name[3] __attribute__((alias("table")));
extern int absent(void) __attribute__((weak));
__attribute__((weak)) int replaced(void) { return 1; }
__attribute__((visibility("hidden"))) int hidden(void) { return 3; }
int exported(void) __attribute__((alias("hidden")));
int a0 = 4;
int sp(void) { return 5; }
int odd_name asm("odd name\xc3\xa9") = 6;

__attribute__((section("entries"), used)) static const int first = 7, second = 8;
extern const int __start_entries[], __stop_entries[];

static int order;
__attribute__((constructor(200))) static void late(void) { order = order * 10 + 2 + tentative; }
__attribute__((constructor(101))) static void early(void) { order = order * 10 + 1 + replaced() - 2; }

__thread int dynamic = 10;
static __thread long local;
__attribute__((tls_model("initial-exec"))) __thread char fixed[2] = {0, 30};

static void *in_thread(void *unused) {
  dynamic += 1, local += 2, fixed[1] += 3;
  return (void *)(dynamic + local + fixed[1]);
}

int main(void) {
  assert(other_name[2] == 3 && !absent && replaced() == 2 && exported() == 3 && a0 + sp() + odd_name == 15);
  assert(__stop_entries - __start_entries == 2 && __start_entries[0] + __start_entries[1] == 15);
  assert(order == 12 + 9);
  pthread_t thread;
  void *sum;
  assert(!pthread_create(&thread, 0, in_thread, 0) && !pthread_join(thread, &sum));
  assert(sum == (void *)46 && dynamic == 10 && local == 0 && fixed[1] == 30);
}
