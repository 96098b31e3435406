// A little of everything that a code-generation flag can act on.

extern int outside;
extern __thread int shared_slot;
__thread int own_slot;
int zeroed, counter = 1;
const char *const names[] = {"one", "two"};

void fill(char *buffer, ...);

__attribute__((constructor)) static void start(void) { counter = outside; }

__attribute__((noinline)) int choose(int which, int (*other)(int)) {
  switch (which) {
  case 0: return other(own_slot);
  case 1: return shared_slot;
  case 2: __builtin_trap();
  case 3: return zeroed / counter;
  case 4: return *names[counter];
  case 5: return other(which) + 1;
  }
  return 0;
}

double total(const double *values, int count) {
  char buffer[8192];
  double sum = choose(count, 0);
  fill(buffer);
  while (count--) sum = sum * 1.1 + values[count];
  return sum;
}
