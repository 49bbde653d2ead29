/* The kernels that all seven dtypes have: arithmetic, equality, selection, conversion, ranges, linear combinations
 * and small contractions. */
#include "arithmetic.h"

DEFINE_ELEMENTWISE(add, elem, elem, add_values(x[i], y[i]))
DEFINE_ELEMENTWISE(sub, elem, elem, elem_sub(x[i], y[i]))
DEFINE_ELEMENTWISE(mul, elem, elem, multiply_values(x[i], y[i]))
DEFINE_ELEMENTWISE(neg, elem, elem, elem_neg(x[i]))

/* ---- Equality and selection ---- */

TC_INLINE comparable get_real_part(elem x) { return normalize_bool((comparable)elem_re(x)); }

TC_INLINE bool is_unequal(elem x, elem y) {
    bool is_re_unequal = get_real_part(x) != get_real_part(y);
    bool is_im_unequal = elem_im(x) != elem_im(y);
    return is_re_unequal | is_im_unequal;
}

DEFINE_ELEMENTWISE(equal, uint8_t, elem, !is_unequal(x[i], y[i]))
DEFINE_ELEMENTWISE(not_equal, uint8_t, elem, is_unequal(x[i], y[i]))

TC_INLINE elem select_value(uint8_t condition, elem x, elem y) {
    real re = condition ? elem_re(x) : elem_re(y);
    real im = condition ? elem_im(x) : elem_im(y);
    return elem_of(re, im);
}

DEFINE_ELEMENTWISE(blend, elem, elem, select_value(((const uint8_t *)x)[i], y[i], z[i]))

static bool is_constant_run(const uint8_t *condition, size_t count) {
    return count == 0 || memcmp(condition, condition + 1, count - 1) == 0;
}

/* A row of a mask is often one or two constant runs, as in a triangle. In a run only one operand is read. */
static bool TC_PER_TYPE(where)(const ce_stretch *stretch) {
    enum { MIN_RUN_LENGTH = 32 }; /* a shorter row does not repay the tests */
    const uint8_t *condition = stretch->at[1];
    size_t count = (size_t)stretch->count;
    if (count < MIN_RUN_LENGTH) {
        return TC_PER_TYPE(blend)(stretch);
    }
    const uint8_t *step = memchr(condition, !condition[0], count);
    size_t first_count = step ? (size_t)(step - condition) : count;
    if (!is_constant_run(condition + first_count, count - first_count) ||
        !is_constant_run(condition, first_count)) {
        return TC_PER_TYPE(blend)(stretch);
    }
    size_t first_bytes = first_count * sizeof(elem);
    memcpy(stretch->at[0], stretch->at[condition[0] ? 2 : 3], first_bytes);
    memcpy((char *)stretch->at[0] + first_bytes, (const char *)stretch->at[condition[0] ? 3 : 2] + first_bytes,
           count * sizeof(elem) - first_bytes);
    return true;
}

/* Copies the second operand, and fails if any element of the first is true. */
static bool TC_PER_TYPE(check)(const ce_stretch *stretch) {
    memcpy(stretch->at[0], stretch->at[2], (size_t)stretch->count * sizeof(elem));
    return !memchr(stretch->at[1], true, (size_t)stretch->count);
}

/* ---- Conversions. From floating point to integers they saturate, and map NaN to 0. ---- */

typedef struct c64 {
    float re;
    float im;
} c64;

TC_INLINE int32_t convert_to_i32(comparable x) {
    if (IS_INTEGER) {
        return (int32_t)x;
    }
    double value = is_nan(x) ? 0 : (double)x;
    value = value > INT32_MIN ? value : INT32_MIN;
    return (int32_t)(value < INT32_MAX ? value : INT32_MAX);
}

TC_INLINE int64_t convert_to_i64(comparable x) {
    if (IS_INTEGER || __builtin_expect(__builtin_fabs((double)x) < -(double)INT64_MIN, 1)) {
        return (int64_t)x;
    }
    if (is_nan(x)) {
        return 0;
    }
    return x > 0 ? INT64_MAX : INT64_MIN;
}

DEFINE_ELEMENTWISE(to_f32, float, elem, (float)get_real_part(x[i]))
DEFINE_ELEMENTWISE(to_f64, double, elem, (double)get_real_part(x[i]))
DEFINE_ELEMENTWISE(to_c64, c64, elem, (c64){.re = (float)get_real_part(x[i]), .im = (float)elem_im(x[i])})
DEFINE_ELEMENTWISE(to_c128, tc_scalar, elem,
                   (tc_scalar){.re = (double)get_real_part(x[i]), .im = (double)elem_im(x[i])})
DEFINE_ELEMENTWISE(to_i32, int32_t, elem, convert_to_i32(get_real_part(x[i])))
DEFINE_ELEMENTWISE(to_i64, int64_t, elem, convert_to_i64(get_real_part(x[i])))
DEFINE_ELEMENTWISE(to_bool, uint8_t, elem, is_unequal(x[i], elem_of(0, 0)))

/* ---- Ranges, linear combinations and small contractions ---- */

/* The loop counter has 32 bits, because not every ISA converts vectors of 64-bit integers to floating point. */
static bool TC_PER_TYPE(range)(const ce_stretch *stretch) {
    const tfr_sequence_parameters *parameters = stretch->context;
    double start = parameters->start;
    double step = parameters->step;
    int64_t first = stretch->first;
    uint64_t integer_step = IS_INTEGER ? (uint64_t)(int64_t)step : 0;
    uint64_t integer_value = IS_INTEGER ? (uint64_t)(int64_t)start + (uint64_t)first * integer_step : 0;
    elem *output = stretch->at[0];
    int32_t count = (int32_t)stretch->count;
    for (int32_t i = 0; i < count; i++) {
        output[i] = elem_of(IS_INTEGER ? (real)integer_value : (real)(start + ((double)first + i) * step), 0);
        integer_value += integer_step;
    }
    return true;
}

enum { TERMS_PER_PASS = 4 };

/* Adds `term_count` terms, from `first_term` on, to the result. The first pass overwrites it. */
TC_INLINE void add_terms(const ce_stretch *stretch, size_t first_term, int term_count, bool overwrites) {
    const tfr_cpu_linear_combination *combination = stretch->context;
    elem *restrict output = stretch->at[0];
    elem coefficients[TERMS_PER_PASS];
    const elem *arrays[TERMS_PER_PASS];
    for (int k = 0; k < term_count; k++) {
        coefficients[k] = ((const elem *)combination->coefficients)[first_term + k];
        arrays[k] = (const elem *)tfr_stored(combination->tensors[first_term + k]).data + stretch->first;
    }
    int64_t count = stretch->count;
    IVDEP
    for (int64_t i = 0; i < count; i++) {
        elem first_product = multiply_values(coefficients[0], arrays[0][i]);
        elem sum = overwrites ? first_product : add_values(output[i], first_product);
        TC_UNROLL
        for (int k = 1; k < term_count; k++) {
            sum = add_values(sum, multiply_values(coefficients[k], arrays[k][i]));
        }
        output[i] = sum;
    }
}

static bool TC_PER_TYPE(combine)(const ce_stretch *stretch) {
    size_t term_count = ((const tfr_cpu_linear_combination *)stretch->context)->term_count;
    size_t next_term = (term_count - 1) % TERMS_PER_PASS + 1;
    /* A constant count lets the compiler unroll the pass. */
    if (next_term == 1) {
        add_terms(stretch, 0, 1, true);
    }
    if (next_term == 2) {
        add_terms(stretch, 0, 2, true);
    }
    if (next_term == 3) {
        add_terms(stretch, 0, 3, true);
    }
    if (next_term == TERMS_PER_PASS) {
        add_terms(stretch, 0, TERMS_PER_PASS, true);
    }
    for (; next_term < term_count; next_term += TERMS_PER_PASS) {
        add_terms(stretch, next_term, TERMS_PER_PASS, false);
    }
    return true;
}

static void TC_PER_TYPE(contract_small)(const tfr_cpu_small_plan *plan, const void *a, const void *b, void *d) {
    for (int64_t i = 0; i < plan->output_count; i++) {
        const elem *a_base = (const elem *)a + plan->outputs[i].a;
        const elem *b_base = (const elem *)b + plan->outputs[i].b;
        elem sum = elem_of(0, 0);
        for (const tfr_cpu_offsets *term = plan->terms; term < plan->terms + plan->term_count; term++) {
            elem b_value = plan->conjugates_b ? elem_conj(b_base[term->b]) : b_base[term->b];
            elem a_value = plan->conjugates_a ? elem_conj(a_base[term->a]) : a_base[term->a];
            elem product = elem_mul(a_value, b_value);
            sum = term == plan->terms ? product : elem_add(sum, product);
        }
        ((elem *)d)[plan->outputs[i].d] = sum;
    }
}

REGISTER_KERNELS(arithmetic) {
    kernels->maps[TFR_MAP_ADD] = MEMORY_BOUND_KERNEL(add);
    kernels->maps[TFR_MAP_EQUAL] = MEMORY_BOUND_KERNEL(equal);
    kernels->maps[TFR_MAP_NOT_EQUAL] = MEMORY_BOUND_KERNEL(not_equal);
    kernels->maps[TFR_MAP_WHERE] = MEMORY_BOUND_KERNEL(where);
    kernels->maps[TFR_MAP_CHECK] = MAP_KERNEL(check, 1.25);
    kernels->convert_to[TC_F32] = TC_PER_TYPE(to_f32);
    kernels->convert_to[TC_F64] = TC_PER_TYPE(to_f64);
    kernels->convert_to[TC_C64] = TC_PER_TYPE(to_c64);
    kernels->convert_to[TC_C128] = TC_PER_TYPE(to_c128);
    kernels->convert_to[TC_I32] = TC_PER_TYPE(to_i32);
    kernels->convert_to[TC_I64] = TC_PER_TYPE(to_i64);
    kernels->convert_to[TC_BOOL] = TC_PER_TYPE(to_bool);
    if (!IS_COMPLEX) { /* the complex kernels are in complex_products.h */
        kernels->maps[TFR_MAP_MUL] = MEMORY_BOUND_KERNEL(mul);
        kernels->combine = TC_PER_TYPE(combine);
    }
    if (IS_BOOL) {
        return;
    }
    kernels->maps[TFR_MAP_SUB] = MEMORY_BOUND_KERNEL(sub);
    kernels->maps[TFR_MAP_NEG] = MEMORY_BOUND_KERNEL(neg);
    kernels->contract_small = TC_PER_TYPE(contract_small);
    kernels->sequences[TFR_SEQUENCE_RANGE] = MAP_KERNEL(range, 0.25);
}
