/* The pure operations, other than those of elementary.h. ops.h includes this once for each precision. */

/* NaN as a condition is false. */
GK_INLINE bool GK_TYPED(holds)(GK_REAL a)
{
    return (a < 0) | (a > 0);
}

/* min and max give NaN if either operand is NaN, and order -0 below +0. For the zeros, the sign bit is fixed
 * up: the lower of two values is negative if either is, and the higher only if both are. */
GK_INLINE GK_REAL GK_TYPED(min)(GK_REAL a, GK_REAL b)
{
    GK_REAL lower = ((a < b) | (a != a)) ? a : b;
    return GK_TYPED(from_bits)(GK_TYPED(bits)(lower) | (GK_TYPED(bits)(a) & GK_TYPED(bits)(-0.0F)));
}

GK_INLINE GK_REAL GK_TYPED(max)(GK_REAL a, GK_REAL b)
{
    GK_REAL higher = ((a > b) | (a != a)) ? a : b;
    return GK_TYPED(from_bits)(GK_TYPED(bits)(higher) & (GK_TYPED(bits)(a) | ~GK_TYPED(bits)(-0.0F)));
}

#define GK_UNARY(name, value)                                                                                \
    GK_INLINE GK_REAL GK_TYPED(name)(GK_REAL a)                                                              \
    {                                                                                                        \
        return value;                                                                                        \
    }
#define GK_BINARY(name, value)                                                                               \
    GK_INLINE GK_REAL GK_TYPED(name)(GK_REAL a, GK_REAL b)                                                   \
    {                                                                                                        \
        return value;                                                                                        \
    }
#define GK_TRUTH(test) ((test) ? (GK_REAL)1 : (GK_REAL)0)

// clang-format off
GK_UNARY(copy, a)
GK_UNARY(neg, -a)
GK_UNARY(abs, GK_LIBM(fabs)(a))
GK_UNARY(floor, GK_LIBM(floor)(a))
GK_UNARY(ceil, GK_LIBM(ceil)(a))
GK_UNARY(round, GK_LIBM(rint)(a))
GK_UNARY(sqrt, GK_LIBM(sqrt)(a))
GK_UNARY(isnan, GK_TRUTH(a != a))
GK_UNARY(fails, GK_TRUTH(!GK_TYPED(holds)(a)))

GK_BINARY(add, a + b)
GK_BINARY(sub, a - b)
GK_BINARY(mul, a * b)
GK_BINARY(div, a / b)
GK_BINARY(lt, GK_TRUTH(a < b))
GK_BINARY(le, GK_TRUTH(a <= b))
GK_BINARY(eq, GK_TRUTH(a == b))
GK_BINARY(ne, GK_TRUTH((a < b) | (a > b))) /* false for NaN: a missing price must not become a signal */
GK_BINARY(both, GK_TRUTH((int)GK_TYPED(holds)(a) & (int)GK_TYPED(holds)(b)))
GK_BINARY(either, GK_TRUTH((int)GK_TYPED(holds)(a) | (int)GK_TYPED(holds)(b)))

#ifdef __CUDACC__ /* the GPU's instruction orders -0 below +0, but libm's function need not */
GK_BINARY(fmin, GK_LIBM(fmin)(a, b))
GK_BINARY(fmax, GK_LIBM(fmax)(a, b))
#else
GK_BINARY(fmin, b != b ? a : a != a ? b : GK_TYPED(min)(a, b))
GK_BINARY(fmax, b != b ? a : a != a ? b : GK_TYPED(max)(a, b))
#endif
// clang-format on

#undef GK_UNARY
#undef GK_BINARY
#undef GK_TRUTH

GK_INLINE GK_REAL GK_TYPED(select)(GK_REAL a, GK_REAL b, GK_REAL c)
{
    return GK_TYPED(holds)(a) ? b : c;
}

/* Applies any pure operation. The switch folds away when `op` is a constant. */
GK_INLINE GK_REAL GK_TYPED(apply)(int op, GK_REAL a, GK_REAL b, GK_REAL c)
{
#define GK_OPERANDS_1 (a)
#define GK_OPERANDS_2 (a, b)
#define GK_OPERANDS_3 (a, b, c)
    switch (op) {
// clang-format off
#define GK_PURE(id, name, inputs, cost, flags) case GK_OP_##id: return GK_TYPED(name) GK_OPERANDS_##inputs;
#include "kernels/abi/ops.def"
        // clang-format on
    }
    return GK_NAN;
}
