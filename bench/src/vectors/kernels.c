/* The kernels of kernels.rs, in intrinsics. WIDTH is 128 or 256. Each takes two buffers of `size` bytes. */
#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

#if WIDTH == 256
#define OP(name) _mm256_##name
#define WHOLE(name) _mm256_##name##_si256
typedef __m256i ints;
typedef __m256 floats;
#else
#define OP(name) _mm_##name
#define WHOLE(name) _mm_##name##_si128
typedef __m128i ints;
typedef __m128 floats;
#endif

#define STEP (WIDTH / 8)
#define INTS(at) WHOLE(loadu)((const ints *)(at))
#define FLOATS(at) OP(loadu_ps)((const float *)(at))

typedef int32_t int_lanes __attribute__((vector_size(STEP)));

static uint32_t sum(ints lanes) { return __builtin_reduce_add((int_lanes)lanes); }

uint32_t dot_product(char *a, char *b, size_t size) {
    floats sums[4] = {0};
    for (size_t at = 0; at < size; at += 4 * STEP)
        for (int k = 0; k < 4; k++) sums[k] = OP(fmadd_ps)(FLOATS(a + at + k * STEP), FLOATS(b + at + k * STEP), sums[k]);
    return sum(OP(cvttps_epi32)(sums[0] + sums[1] + sums[2] + sums[3]));
}

uint32_t saxpy(char *x, char *y, size_t size) {
    for (size_t at = 0; at < size; at += 4 * STEP)
        for (int k = 0; k < 4; k++) {
            floats result = OP(fmadd_ps)(FLOATS(x + at + k * STEP), OP(set1_ps)(0.5f), FLOATS(y + at + k * STEP));
            OP(storeu_ps)((float *)(y + at + k * STEP), result);
        }
    return 0;
}

uint32_t byte_search(char *text, char *unused, size_t size) {
    for (size_t at = 0; at < size; at += STEP) {
        uint32_t found = OP(movemask_epi8)(OP(cmpeq_epi8)(INTS(text + at), OP(set1_epi8)(-2)));
        if (found) return at + __builtin_ctz(found);
    }
    return size;
}

uint32_t filtered_sum(char *keys, char *values, size_t size) {
    ints total = {0};
    for (size_t at = 0; at < size; at += 4 * STEP)
        for (int k = 0; k < 4; k++) {
            ints passes = OP(cmpgt_epi32)(INTS(keys + at + k * STEP), OP(set1_epi32)(1 << 30));
            total = OP(add_epi32)(total, WHOLE(and)(passes, INTS(values + at + k * STEP)));
        }
    return sum(total);
}

uint32_t min_and_max(char *values, char *unused, size_t size) {
    ints least = OP(set1_epi32)(INT32_MAX), most = OP(set1_epi32)(INT32_MIN);
    for (size_t at = 0; at < size; at += 4 * STEP)
        for (int k = 0; k < 4; k += 2) {
            ints first = INTS(values + at + k * STEP), second = INTS(values + at + (k + 1) * STEP);
            least = OP(min_epi32)(least, OP(min_epi32)(first, second));
            most = OP(max_epi32)(most, OP(max_epi32)(first, second));
        }
    return (uint32_t)__builtin_reduce_max((int_lanes)most) - __builtin_reduce_min((int_lanes)least);
}

static ints widen(ints bytes, int is_high) {
#if WIDTH == 256
    return _mm256_cvtepu8_epi16(is_high ? _mm256_extracti128_si256(bytes, 1) : _mm256_castsi256_si128(bytes));
#else
    return is_high ? _mm_unpackhi_epi8(bytes, _mm_setzero_si128()) : _mm_cvtepu8_epi16(bytes);
#endif
}

static ints narrow(ints low, ints high) {
#if WIDTH == 256
    return _mm256_permute4x64_epi64(_mm256_packus_epi16(low, high), 0xd8);
#else
    return _mm_packus_epi16(low, high);
#endif
}

uint32_t alpha_blend(char *over, char *under, size_t size) {
    for (size_t at = 0; at < size; at += STEP) {
        ints top = INTS(over + at), bottom = INTS(under + at), halves[2];
        ints alphas = OP(shuffle_epi8)(top, (ints)((int_lanes){
#if WIDTH == 256
            0x03030303, 0x07070707, 0x0b0b0b0b, 0x0f0f0f0f,
#endif
            0x03030303, 0x07070707, 0x0b0b0b0b, 0x0f0f0f0f}));
        for (int k = 0; k < 2; k++) {
            ints alpha = widen(alphas, k), rest = OP(sub_epi16)(OP(set1_epi16)(256), alpha);
            ints mix = OP(add_epi16)(OP(mullo_epi16)(widen(top, k), alpha), OP(mullo_epi16)(widen(bottom, k), rest));
            halves[k] = OP(srli_epi16)(mix, 8);
        }
        WHOLE(storeu)((ints *)(under + at), narrow(halves[0], halves[1]));
    }
    return 0;
}

/* Multiplies each matrix of `a` by the first, and writes the products to `products`. */
uint32_t matrix_product(char *a, char *products, size_t size) {
    floats right[4];
    for (int k = 0; k < 4; k++) {
        __m128 row = _mm_loadu_ps((const float *)a + 4 * k);
#if WIDTH == 256
        right[k] = _mm256_set_m128(row, row);
#else
        right[k] = row;
#endif
    }
    for (size_t at = 0; at < size; at += 64)
        for (int row = 0; row < 64; row += STEP) {
            floats left = FLOATS(a + at + row), result = OP(permute_ps)(left, 0x00) * right[0];
            result = OP(fmadd_ps)(OP(permute_ps)(left, 0x55), right[1], result);
            result = OP(fmadd_ps)(OP(permute_ps)(left, 0xaa), right[2], result);
            result = OP(fmadd_ps)(OP(permute_ps)(left, 0xff), right[3], result);
            OP(storeu_ps)((float *)(products + at + row), result);
        }
    return 0;
}

/* Fletcher's two sums, of pairs of 16-bit words. */
uint32_t checksum(char *data, char *unused, size_t size) {
    ints plain = {0}, weighted = {0};
    for (size_t at = 0; at < size; at += 4 * STEP)
        for (int k = 0; k < 4; k++) {
            plain = OP(add_epi32)(plain, OP(madd_epi16)(INTS(data + at + k * STEP), OP(set1_epi16)(1)));
            weighted = OP(add_epi32)(weighted, plain);
        }
    return sum(plain) ^ sum(weighted);
}
