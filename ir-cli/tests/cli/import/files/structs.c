/* Structs of every class as arguments, results and variadic arguments; bit-fields; 128-bit and odd integers. */
#include <complex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))

typedef struct { char c[3]; } Three;
typedef struct { float x, y, z; } Floats;
typedef struct { double d; int i; } Mixed;
typedef struct { long a[5]; } Big;
typedef struct __attribute__((packed)) { signed a : 29, b : 30, c : 27; unsigned d : 31, e : 25, f : 30; } Bits;
typedef int Lanes __attribute__((vector_size(16)));

KEEP Three three(Three t) { t.c[2] += t.c[0]; return t; }
KEEP Floats floats(Floats f, float by) { return (Floats){f.z * by, f.x, f.y}; }
KEEP Mixed mixed(Mixed m) { return (Mixed){m.i, m.d}; }
KEEP Big big(Big b, int at) { b.a[at] = -b.a[4]; return b; }
KEEP __int128 wide(int a, __int128 b, __int128 c, __int128 d) { return (b * c >> a) + d / 7; }
KEEP _BitInt(13) odd(_BitInt(13) a, unsigned _BitInt(37) b) { return a / 3 - (_BitInt(13))(b >> 30); }
KEEP Lanes lanes(Lanes a, Lanes b) { return a * b + (a > b); }
KEEP void bits(Bits *bits, int by) { bits->c += by; bits->e ^= bits->a; bits->f = bits->b >> 3; }

typedef struct { long a, b; } Two;

/* The last struct of each kind does not fit in the registers that are left. */
KEEP double crowded(Two a, Two b, Two c, int i, Two d, int j, Floats e, Floats f, Floats g, float x) {
    return a.a + b.b * 2 + c.a * 3 + i * 5 + d.a * 7 + d.b * 11 + j * 13
         + e.x + f.z * 17 + g.x * 19 + g.z * 23 + x * 29;
}

KEEP double sum(int count, ...) {
    va_list list, again;
    va_start(list, count);
    va_copy(again, list);
    double total = 0;
    while (count--) {
        Mixed m = va_arg(list, Mixed);
        Big b = va_arg(list, Big);
        total += m.d + m.i + b.a[3] + va_arg(list, double);
    }
    total += va_arg(again, Mixed).i;
    va_end(again);
    va_end(list);
    return total;
}

int main(int argc, char **argv) {
    Three t = three((Three){{argc, 2, 3}});
    Floats f = floats((Floats){1.5, 2.5, argc}, 3);
    Mixed m = mixed((Mixed){7.75, -argc});
    Big b = {{1, 2, 3, 4, 5}}, c = big(b, argc);
    printf("%d %g %g %g %g %d %ld %ld\n", t.c[2], f.x, f.y, f.z, m.d, m.i, b.a[1], c.a[1]);
    __int128 w = wide(argc + 60, (__int128)1 << 70, -12345, (__int128)argc << 100);
    printf("%lx %lx %d\n", (long)(w >> 64), (long)w, (int)odd(-4000 * argc, 0x1fc0000000));
    Lanes l = lanes((Lanes){1, 2, 3, argc}, (Lanes){4, -5, 6, 7});
    Bits s = {-5, 1 << 28, -argc, 7, 1 << 24, 0};
    bits(&s, -99);
    printf("%d %d %d %d %d %u %u %u\n", l[1], l[argc + 2], s.a, s.b, s.c, s.d, s.e, s.f);
    printf("%g\n", sum(5, m, b, 0.5, m, c, 1.5, m, b, 2.5, m, c, 3.5, m, b, 4.5));

    Two two = {argc, -8};
    printf("%g\n", crowded(two, two, two, 3, (Two){4, 5}, 6, f, f, floats(f, 2), 0.25));

    /* The C library returns these in two registers, and in one. */
    ldiv_t q = ldiv(-100 * argc, 7);
    float complex root = csqrtf(__builtin_complex(-3.0f * argc, 4.0f));
    printf("%ld %ld %g %g\n", q.quot, q.rem, crealf(root), cimagf(root));
}
