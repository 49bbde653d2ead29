/* Fuses steps that pass large results to one another. If some edges occur in all their results, the steps can run
 * chunk by chunk along those edges. The intermediate results then stay in the cache of one core, and the threads
 * divide the chunks among themselves and synchronize once instead of after every step.
 *
 * A group starts with its last step, and absorbs each child that reduces the estimated time. */
#include <math.h>
#include <stdlib.h>

#include "pair/cost_model.h"
#include "tree.h"

enum {
    MAX_GROUP_SIZE = 96,
    MIN_FUSED_BYTES = 32 << 10,  /* for a smaller result, the extra kernel calls cost more than fusion saves */
    MIN_CONTIGUOUS_BYTES = 256,  /* that a chunk must cover in a large tensor of fixed layout */
    LLC_CHUNK_FACTOR = 8,        /* chunks may be this much larger if that still avoids main memory */
    DOUBLE_VECTOR_THRESHOLD = 4, /* a block of this many vectors is rounded to pairs of vectors */
    /* A long edge gets this many chunks even if fewer would fit the cache, so that many threads need not share one.
     */
    PARALLEL_CHUNK_COUNT = 16,
    MIN_PARALLEL_BLOCK_EXTENT = 64, /* these two amortize the overhead of a step */
    MIN_PARALLEL_CHUNK_BYTES = 24 << 10,
};

/* Another edge is split only while chunks exceed their target size by more than this factor. */
#define CHUNK_SIZE_TOLERANCE 1.2

/* An edge that all results of a group have. */
typedef struct shared_edge {
    int32_t edge;
    int64_t min_block_extent;
    double reread_bytes; /* of the operands without the edge, which every chunk reads again */
} shared_edge;

typedef struct fusion_group {
    int member_count;
    int32_t members[MAX_GROUP_SIZE]; /* nodes; members[0] is the last step */
    int edge_count;
    shared_edge edges[TC_MAX_RANK];
    double max_result_bytes;   /* of the chunk-local results, at their full size */
    double total_result_bytes; /* of the same results */
    double unfused_ns;         /* of the steps without fusion, excluding traffic_ns */
    double traffic_ns;         /* the memory traffic that fusion avoids */
    double fused_ns;
    ce_chunking chunking;
} fusion_group;

typedef struct fusion_planner {
    ce_tree *tree;
    double element_bytes;
    double chunk_bytes; /* the target size of a chunk of the largest result */
    bool targets_llc;   /* chunks are sized for the last-level cache instead of L2 */
} fusion_planner;

static bool has_fixed_layout(const ce_tree *tree, int32_t node) {
    return ce_is_input(tree, node) || node == ce_get_root_node(tree);
}

/* Updates the shared edges for an operand or the result of the group. If an operand joins the group later, it has
 * all the edges that then remain, so it has added nothing to their reread_bytes. */
static void account_for_tensor(const fusion_planner *planner, fusion_group *group, int32_t node) {
    const ce_tree *tree = planner->tree;
    double bytes = ce_get_dense_bytes(tree, node);
    for (int i = 0; i < group->edge_count; i++) {
        shared_edge *shared = &group->edges[i];
        const ce_mode *mode = ce_find_mode(tree->nodes[node].modes, shared->edge);
        if (!mode) {
            shared->reread_bytes += bytes;
        } else if (mode->stride && has_fixed_layout(tree, node) && bytes > planner->chunk_bytes) {
            int64_t stride_bytes = llabs(mode->stride) * (int64_t)planner->element_bytes;
            shared->min_block_extent =
                ce_max(shared->min_block_extent, ce_ceil_div(MIN_CONTIGUOUS_BYTES, stride_bytes));
        }
    }
}

/* Returns the time for reading an operand that does not fit in L2 more than once. */
static double estimate_reread_ns(const ce_tree *tree, int32_t operand, const ce_chunking *chunking) {
    if (!chunking) {
        return 0;
    }
    double bytes = ce_get_dense_bytes(tree, operand);
    if (bytes <= (double)ce_get_l2_block_bytes() / 2) {
        return 0;
    }
    double read_count = (double)chunking->chunk_count;
    for (int i = 0; i < chunking->split_count; i++) {
        if (ce_find_mode(tree->nodes[operand].modes, chunking->splits[i].edge)) {
            read_count /= (double)chunking->splits[i].block_count;
        }
    }
    return (read_count - 1) * bytes * tc_get_machine()->llc_byte_ns;
}

/* `chunking` is NULL for the unfused step. */
static double estimate_step_ns(const ce_tree *tree, int32_t node, const ce_chunking *chunking) {
    unsigned free_layouts = has_fixed_layout(tree, node) ? 0 : CE_OPERAND_BIT(CE_D);
    double reread_ns = 0;
    for (int operand = CE_A; operand <= CE_B; operand++) {
        int32_t child = tree->nodes[node].children[operand];
        if (child == CE_NONE) {
            continue;
        }
        if (!has_fixed_layout(tree, child)) {
            free_layouts |= CE_OPERAND_BIT(operand);
        }
        reread_ns += estimate_reread_ns(tree, child, chunking);
    }
    ce_nest nest;
    ce_build_node_nest(tree, node, chunking, false, &nest);
    return reread_ns + ce_count_chunks(chunking) * ce_nest_estimate_ns(&nest, free_layouts);
}

/* Returns about extent / divisor, rounded to full vectors if it is more than half a vector. */
static int64_t choose_block_extent(const fusion_planner *planner, const shared_edge *shared, double divisor) {
    int64_t extent = ce_get_edge_extent(planner->tree, shared->edge);
    int64_t lanes = planner->tree->kernels->vector_bytes / (int64_t)planner->element_bytes;
    int64_t block_extent = ce_max(shared->min_block_extent, (int64_t)((double)extent / divisor));
    if (block_extent >= extent || 2 * block_extent <= lanes) {
        return ce_min(block_extent, extent);
    }
    int64_t balanced_extent = ce_ceil_div(extent, ce_ceil_div(extent, block_extent));
    int64_t multiple = block_extent >= DOUBLE_VECTOR_THRESHOLD * lanes ? 2 * lanes : lanes;
    return ce_min(ce_round_up(balanced_extent, multiple), extent);
}

/* Sets group->chunking, splitting first the edges that cause the least rereading. Returns whether there are several
 * chunks and each is less than twice its target size. */
static bool choose_chunking(const fusion_planner *planner, fusion_group *group) {
    uint8_t order[TC_MAX_RANK];
    int64_t keys[TC_MAX_RANK];
    for (int i = 0; i < group->edge_count; i++) {
        order[i] = (uint8_t)i;
        keys[i] = (int64_t)group->edges[i].reread_bytes + group->edges[i].min_block_extent;
    }
    ce_sort_indices(order, group->edge_count, keys);
    ce_chunking *chunking = &group->chunking;
    *chunking = (ce_chunking){.chunk_count = 1};
    double excess = fmax(group->max_result_bytes / planner->chunk_bytes, 2); /* the factor still to divide by */
    for (int i = 0; i < group->edge_count; i++) {
        if (excess <= CHUNK_SIZE_TOLERANCE || chunking->split_count == CE_MAX_CHUNK_EDGES ||
            chunking->has_short_chunk) {
            break;
        }
        const shared_edge *shared = &group->edges[order[i]];
        int64_t extent = ce_get_edge_extent(planner->tree, shared->edge);
        bool has_parallel_chunks = i == 0 && extent >= PARALLEL_CHUNK_COUNT * MIN_PARALLEL_BLOCK_EXTENT &&
                                   group->max_result_bytes >= PARALLEL_CHUNK_COUNT * MIN_PARALLEL_CHUNK_BYTES;
        int64_t block_extent =
            choose_block_extent(planner, shared, has_parallel_chunks ? fmax(excess, PARALLEL_CHUNK_COUNT) : excess);
        int64_t block_count = ce_ceil_div(extent, block_extent);
        if (block_count == 1) {
            continue;
        }
        chunking->splits[chunking->split_count++] =
            (ce_edge_split){.edge = shared->edge, .block_extent = block_extent, .block_count = block_count};
        chunking->chunk_count *= block_count;
        chunking->has_short_chunk = extent % block_extent != 0;
        excess /= (double)extent / (double)block_extent;
    }
    return chunking->chunk_count > 1 && excess < 2;
}

static bool is_same_chunking(const ce_chunking *x, const ce_chunking *y) {
    if (x->split_count != y->split_count) {
        return false;
    }
    for (int i = 0; i < x->split_count; i++) {
        if (x->splits[i].edge != y->splits[i].edge || x->splits[i].block_extent != y->splits[i].block_extent) {
            return false;
        }
    }
    return true;
}

static double get_saved_ns(const fusion_group *group) {
    return group->member_count > 1 ? group->unfused_ns + group->traffic_ns - group->fused_ns : 0;
}

/* Groups of different sizes are compared per byte, since the steps that the smaller one omits can form another
 * group. Half of the largest result accounts for the result that is then written between the two groups. */
static double get_saved_ns_per_byte(const fusion_group *group) {
    return get_saved_ns(group) / (group->total_result_bytes + group->max_result_bytes / 2 + 1);
}

static void add_member(const fusion_planner *planner, fusion_group *group, int32_t node) {
    const int32_t *children = planner->tree->nodes[node].children;
    group->members[group->member_count++] = node;
    for (int side = 0; side < 2 && children[side] != CE_NONE; side++) {
        account_for_tensor(planner, group, children[side]);
    }
}

/* Updates the times of `extended`, which is `group` plus one member with a result of result_bytes. */
static void update_estimates(const fusion_planner *planner, const fusion_group *group, fusion_group *extended,
                             double result_bytes) {
    const ce_tree *tree = planner->tree;
    if (group->member_count == 1) {
        extended->unfused_ns = estimate_step_ns(tree, group->members[0], NULL);
    }
    extended->unfused_ns += estimate_step_ns(tree, extended->members[group->member_count], NULL);
    double unfused_byte_ns = result_bytes >= (double)tc_get_machine()->uncached_bytes
                                 ? tc_get_machine()->memory_byte_ns
                                 : tc_get_machine()->llc_byte_ns;
    double fused_byte_ns = planner->targets_llc ? tc_get_machine()->llc_byte_ns : 0;
    extended->traffic_ns += result_bytes * (unfused_byte_ns - fused_byte_ns);
    int first_changed = group->member_count;
    if (!is_same_chunking(&group->chunking, &extended->chunking)) {
        first_changed = 0;
        extended->fused_ns = 0;
    }
    for (int i = first_changed; i < extended->member_count; i++) {
        extended->fused_ns += estimate_step_ns(tree, extended->members[i], &extended->chunking);
    }
}

static void try_adding_member(const fusion_planner *planner, fusion_group *group, int32_t child) {
    const ce_tree *tree = planner->tree;
    if (ce_is_input(tree, child) || group->member_count == MAX_GROUP_SIZE) {
        return;
    }
    double bytes = ce_get_dense_bytes(tree, child);
    if (bytes < (planner->targets_llc ? (double)tc_get_machine()->uncached_bytes : MIN_FUSED_BYTES)) {
        return;
    }
    fusion_group extended = *group;
    extended.edge_count = 0;
    for (int i = 0; i < group->edge_count; i++) {
        if (ce_find_mode(tree->nodes[child].modes, group->edges[i].edge)) {
            extended.edges[extended.edge_count++] = group->edges[i];
        }
    }
    add_member(planner, &extended, child);
    extended.total_result_bytes += bytes;
    extended.max_result_bytes = fmax(extended.max_result_bytes, bytes);
    if (!choose_chunking(planner, &extended)) {
        return;
    }
    update_estimates(planner, group, &extended, bytes);
    if (get_saved_ns(&extended) > get_saved_ns(group)) {
        *group = extended;
    }
}

static void build_group(const fusion_planner *planner, int32_t last_node, fusion_group *group) {
    const ce_node *nodes = planner->tree->nodes;
    ce_modes modes = nodes[last_node].modes;
    *group = (fusion_group){.edge_count = modes.count};
    for (int i = 0; i < modes.count; i++) {
        group->edges[i] = (shared_edge){.edge = modes.items[i].edge, .min_block_extent = 1};
    }
    account_for_tensor(planner, group, last_node);
    add_member(planner, group, last_node);
    for (int i = 0; i < group->member_count; i++) {
        for (int side = 0; side < 2; side++) {
            try_adding_member(planner, group, nodes[group->members[i]].children[side]);
        }
    }
}

static bool has_fusable_child(const ce_tree *tree, int32_t node) {
    for (int side = 0; side < 2; side++) {
        int32_t child = tree->nodes[node].children[side];
        if (!ce_is_input(tree, child) && ce_get_dense_bytes(tree, child) >= MIN_FUSED_BYTES) {
            return true;
        }
    }
    return false;
}

static tc_status apply_group(ce_tree *tree, const fusion_group *group, tc_error *error) {
    if (group->member_count == 1) {
        return TC_OK;
    }
    ce_chunking *chunking = malloc(sizeof *chunking);
    if (!chunking) {
        return TC_OUT_OF_MEMORY(error);
    }
    *chunking = group->chunking;
    chunking->last_node = group->members[0];
    tree->nodes[chunking->last_node].chunking = chunking;
    for (int i = 1; i < group->member_count; i++) {
        tree->nodes[group->members[i]].chunking = chunking;
    }
    return TC_OK;
}

tc_status ce_tree_fuse(ce_tree *tree, tc_error *error) {
    fusion_planner l2_planner = {.tree = tree,
                                 .element_bytes = (double)tc_dtype_size(tree->dtype),
                                 .chunk_bytes = (double)ce_get_l2_block_bytes() / 2};
    fusion_planner llc_planner = l2_planner;
    llc_planner.chunk_bytes *= LLC_CHUNK_FACTOR;
    llc_planner.targets_llc = true;
    for (int32_t node = ce_get_root_node(tree); !ce_is_input(tree, node); node--) {
        if (tree->nodes[node].chunking || !has_fusable_child(tree, node)) {
            continue;
        }
        fusion_group l2_group;
        fusion_group llc_group;
        build_group(&l2_planner, node, &l2_group);
        build_group(&llc_planner, node, &llc_group);
        bool is_llc_better = get_saved_ns_per_byte(&llc_group) > get_saved_ns_per_byte(&l2_group);
        TC_TRY(apply_group(tree, is_llc_better ? &llc_group : &l2_group, error));
    }
    return TC_OK;
}
