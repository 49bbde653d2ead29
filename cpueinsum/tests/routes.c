/* Contractions that are large enough for several blocks. Each case asserts the route, packing, split-K and fusion
 * that it is meant to cover, so a changed heuristic cannot silently remove one of them from the tests. */
#include <string.h>

#include "harness.h"

enum { FLOATING_DTYPE_COUNT = TC_C128 + 1 };

typedef enum step_feature {
    PACKS_A = 1 << 0,
    PACKS_B = 1 << 1,
    PACKS_D = 1 << 2,
    SPLITS_K = 1 << 3,
    IS_FUSED = 1 << 4, /* with the previous step */
} step_feature;

/* With dense tensors of `dtype`, the last step has `route` and at least `features`. */
typedef struct route_case {
    const char *equation;
    int64_t extents[18];
    tc_dtype dtype;
    const char *route; /* NULL if it differs between ISAs */
    unsigned features;
    bool needs_wide_vectors; /* the portable ISA chooses another method */
} route_case;

static const route_case blocked_cases[] = {
    /* Matrix products. In the last, A and B have their unit strides along different contracted axes. */
    {"ik,kj->ij", {131, 790, 67}, TC_F64, "packed", PACKS_A | SPLITS_K, true},
    {"ik,jk->ij", {140, 70, 1100}, TC_F64},
    {"ki,kj->ij", {9001, 19, 21}, TC_C64, "packed", SPLITS_K},
    {"kil,ljk->ij", {70, 13, 61, 11}, TC_C64, "packed", SPLITS_K},

    /* Dot products and matrix-vector products */
    {"i,i->", {700001}, TC_F64, "dot", SPLITS_K},
    {"ki,k->i", {1500, 301}, TC_F64, "dot", SPLITS_K},
    {"kil,lk->i", {131, 261, 3}, TC_F64, "dot", PACKS_B},
    {"kb,kb->b", {133, 1001}, TC_F64, "dot"},
    {"kib,kb->ib", {133, 13, 21}, TC_F64, "dot"},
    {"abc->b", {130, 50, 77}, TC_F64, "dot", SPLITS_K},
    {"ik,k->i", {1500, 301}, TC_F64, "stream"},

    /* Batches, with the batch axis innermost or outermost */
    {"bik,kjb->ibj", {19, 41, 35, 37}, TC_F64, "packed", PACKS_A},
    {"bik,bkj->bij", {1203, 5, 7, 6}, TC_F64, "lanes"},
    {"bk,bik->bi", {3001, 2, 23}, TC_F64, "lanes"},
    {"ikb,kjb->ijb", {3, 3, 5003, 3}, TC_F32, "stream", 0, true},

    /* Products with a small k */
    {"ab,ba->ab", {403, 611}, TC_F64, "elementwise", PACKS_B},
    {"ak,kb->ab", {271, 2, 263}, TC_F64, "stream"},
    {"bza,zc->cab", {131, 3, 40, 14}, TC_F64, "packed", PACKS_B},

    /* Several axes in m or n, so that packed panels end inside an axis and the last panel is partial */
    {"bik,kj->jib", {90, 91, 18, 23}, TC_F64, "packed", PACKS_B},
    {"kba,jk->abj", {41, 45, 2, 133}, TC_F64, "packed", PACKS_A},
    {"kcbaz,jkz->abcjz", {40, 3, 5, 16, 2, 117}, TC_F64, "packed", PACKS_A},

    /* Many short axes */
    {"abcdefghijklmnop,bhxy->axcdefgyijklmnop", {2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2}, TC_C128},
    {"abcdefghij,jcx->xihgfedba", {3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3}, TC_F32, "stream", PACKS_D, true},

    /* Transpositions */
    {"abcdefghijk->kjihgfedcba", {3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 5}, TC_F64, "copy"},
    {"abcdefghijklmnopqr->abrcqdpeofngmhlikj",
     {2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2},
     TC_F64,
     "copy"},
    {"ab->ba", {1031, 333}, TC_F64, "copy"},
    {"abc->acb", {5, 1031, 3}, TC_F64, "copy"},
    {"abc->acb", {5, 2, 1031}, TC_F64, "copy"},

    /* Fused steps that form a tree */
    {"za,ab,zc,cd,bde->ze", {9001, 3, 4, 3, 3, 2}, TC_F64, "lanes", IS_FUSED},

    /* Power-of-two strides, which cause cache-set conflicts in B, in D and in the intermediates */
    {"fcba,afed->dceba", {16, 4, 4, 512, 2, 4}, TC_F64, "packed", PACKS_B},
    {"bad,acd->cba", {4, 1024, 4, 4}, TC_F32, "lanes", PACKS_D, true},
    {"apb,pq,qr,bc->arc", {512, 4, 3, 4, 2, 2}, TC_F64, "direct"},
};

/* An operand has 8 MiB or more, so it exceeds the L2 cache. */
static const route_case memory_bound_cases[] = {
    {"ab->ba", {1025, 1031}, TC_C128, "copy"},
    {"ab->ba", {1024, 1024}, TC_C128, "copy"},
    {"abc->acb", {64, 128, 129}, TC_C128, "copy"},
    {"abc->cba", {214, 1104, 9}, TC_C64, "copy"},
    {"a,a->a", {1100001}, TC_C128, "elementwise"},
    {"ab,ba->ab", {1025, 1031}, TC_C128, "elementwise", PACKS_B, true},
    {"ab,ab->ba", {1025, 1031}, TC_C128, "elementwise"},
    {"a,b->ab", {1025, 1031}, TC_C128},
    {"ak,kb->ab", {1024, 2, 1030}, TC_C128, "stream"},
    {"ak,kb->ab", {1030, 2, 1024}, TC_C128},
    {"ak,kb->ab", {30011, 19, 2}, TC_C128, "stream", 0, true},
    {"abk,kc->cba", {16, 1024, 2, 65}, TC_C128, NULL, PACKS_B, true},
    {"abk,ak->ab", {1301, 23, 19}, TC_C128, "lanes", 0, true},
};

static unsigned get_features(const ce_plan *plan, size_t step_index) {
    ce_step_info step = ce_plan_describe_step(plan, step_index, 1);
    bool is_fused = step_index > 0 && ce_plan_describe_step(plan, step_index - 1, 1).is_fused_with_next;
    unsigned features = 0;
    features |= step.stages_left ? PACKS_A : 0;
    features |= step.stages_right ? PACKS_B : 0;
    features |= step.stages_result ? PACKS_D : 0;
    features |= step.partial_sums > 1 ? SPLITS_K : 0;
    features |= is_fused ? IS_FUSED : 0;
    return features;
}

/* NEON has other tile shapes, for which the tables hold no expectations. */
static void assert_method(problem *p, const route_case *expected) {
    static const tc_isa isas[] = {TC_ISA_PORTABLE, TC_ISA_AVX2, TC_ISA_AVX512};
    ce_network network = get_network(p);
    for (const tc_isa *isa = isas; isa < isas + COUNT(isas); isa++) {
        if (!tc_isa_is_usable(*isa) || (*isa == TC_ISA_PORTABLE && expected->needs_wide_vectors)) {
            continue;
        }
        ce_plan *plan;
        ck_assert_int_eq(ce_plan_create(&network, &(ce_plan_options){.isa = *isa}, &plan, NULL, NULL), TC_OK);
        size_t last_step = ce_plan_describe(plan, 1).steps - 1;
        const char *route = ce_plan_describe_step(plan, last_step, 1).route;
        ck_assert_msg(!expected->route || strcmp(route, expected->route) == 0,
                      "%s on %s has the route %s, but %s is expected", expected->equation, tc_isa_name(*isa), route,
                      expected->route);
        unsigned missing_features = expected->features & ~get_features(plan, last_step);
        ck_assert_msg(missing_features == 0, "%s on %s lacks the features %#x", expected->equation,
                      tc_isa_name(*isa), missing_features);
        ce_plan_destroy(plan);
    }
}

START_TEST(blocked_contractions_use_the_expected_method_and_match_the_reference) {
    enum { SHORT_ROUND_COUNT = 2, REPEAT_COUNT = 4 };
    static const layout_kind layouts[] = {DENSE_STRIDES,    DENSE_STRIDES,    DENSE_STRIDES,    DENSE_STRIDES,
                                          PERMUTED_STRIDES, PERMUTED_STRIDES, PERMUTED_STRIDES, RANDOM_STRIDES};
    const route_case *test = &blocked_cases[_i];
    size_t round_count = get_round_count() < DEFAULT_ROUND_COUNT ? SHORT_ROUND_COUNT : COUNT(layouts);
    for (size_t round = 0; round < round_count; round++) {
        /* Round 0 has the case's dtype. The other three dtypes follow in an order that varies with the case. */
        size_t dtype_offset =
            round % FLOATING_DTYPE_COUNT == 0 ? 0 : 1 + (round + (size_t)_i) % (FLOATING_DTYPE_COUNT - 1);
        tc_dtype dtype = (tc_dtype)((test->dtype + dtype_offset) % FLOATING_DTYPE_COUNT);
        seed_random((uint64_t)_i * COUNT(layouts) + round);
        problem p;
        parse_problem(&p, dtype, test->equation, test->extents);
        if (round % 2 == 1) {
            randomize_scalars(&p);
        }
        allocate_problem(&p, layouts[round], false);
        if (round == 0) {
            assert_method(&p, test);
        }
        check_on_all_isas(&p, NULL, REPEAT_COUNT, test->equation);
        free_problem(&p);
    }
}
END_TEST

START_TEST(memory_bound_contractions_use_the_expected_method_and_match_the_reference) {
    const route_case *test = &memory_bound_cases[_i];
    seed_random((uint64_t)_i);
    problem p;
    parse_problem(&p, test->dtype, test->equation, test->extents);
    allocate_problem(&p, DENSE_STRIDES, false);
    assert_method(&p, test);
    check_on_all_isas(&p, NULL, 1, test->equation);
    free_problem(&p);
}
END_TEST

void add_route_tests(Suite *suite) {
    TCase *tcase = add_test_case(suite, "large");
    tcase_add_loop_test(tcase, blocked_contractions_use_the_expected_method_and_match_the_reference, 0,
                        COUNT(blocked_cases));
    tcase_add_loop_test(tcase, memory_bound_contractions_use_the_expected_method_and_match_the_reference, 0,
                        COUNT(memory_bound_cases));
}
