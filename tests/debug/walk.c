// The test finds the lines that it needs by their comments.
#include "walk.h"

volatile int seen;

__attribute__((noinline)) void record(int value) {
  seen = value; // in record
}

__attribute__((noinline)) int sum(int count) {
  int total = 0;
  for (int step = 0; step < count; step++)
    total += twice(step); // calls twice
  return total;
}

int main(void) {
  seen = 3;              // first
  int total = sum(seen); // calls sum
  record(total);         // third
  return seen - 6;       // fourth
}
