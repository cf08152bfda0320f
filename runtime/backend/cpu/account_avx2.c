/* The native account in AVX2, where a truth is a lane with all its bits set. */
#include <immintrin.h>

#define ROW_FUNCTION gk_account_row_avx2
#define VECTOR(name) _mm256_##name##_pd
#define WIDTH 4
#define COMPARE _mm256_cmp_pd
#define GK_NUMBER __m256d
#define GK_BOOL __m256d
#define GK_ANY(truth) (_mm256_movemask_pd(truth) != 0)
#define GK_both _mm256_and_pd
#define GK_either _mm256_or_pd
#define GK_fails(a) _mm256_xor_pd(a, _mm256_castsi256_pd(_mm256_set1_epi8(-1)))
#define GK_select(a, b, c) _mm256_blendv_pd(c, b, a)
#include "runtime/backend/cpu/account_vectors.h"
