// A difference of pointers divides exactly, by a size of any kind and with either sign.
#include <stdio.h>

#define DIFFERENCE(size)                                                                                   \
  {                                                                                                        \
    static struct { char bytes[size]; } items[50], *volatile low = items + 3, *volatile high = items + 44; \
    printf("%ld %ld %ld\n", (long)(high - low), (long)(low - high), (long)(low - low));                    \
  }

int main(void) {
  DIFFERENCE(1) DIFFERENCE(2) DIFFERENCE(3) DIFFERENCE(7) DIFFERENCE(16) DIFFERENCE(24) DIFFERENCE(56) DIFFERENCE(1000)
}
