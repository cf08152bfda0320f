/* The native account in AVX-512, where a truth is a bit of a mask register. */
#include <immintrin.h>

#define ROW_FUNCTION gk_account_row_avx512
#define VECTOR(name) _mm512_##name##_pd
#define WIDTH 8
#define COMPARE _mm512_cmp_pd_mask
#define GK_NUMBER __m512d
#define GK_BOOL __mmask8
#define GK_ANY(truth) ((truth) != 0)
#define GK_both _kand_mask8
#define GK_either _kor_mask8
#define GK_fails _knot_mask8
#define GK_select(a, b, c) _mm512_mask_blend_pd(a, c, b)
#include "runtime/backend/cpu/account_vectors.h"
