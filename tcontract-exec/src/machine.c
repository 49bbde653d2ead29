/* The cost table of the microarchitecture families, and the overrides of a machine's parameters. */
#define _GNU_SOURCE
#include <tcontract/machine.h>

#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cache_detection.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

typedef enum machine_family { FAMILY_ZEN3, FAMILY_SKYLAKE, FAMILY_COUNT } machine_family;

/* Each row was measured on the processor whose geometry it has. */
static const tc_machine families[FAMILY_COUNT] = {
    [FAMILY_ZEN3] = {.family = "zen3",
                     .line_bytes = 64,
                     .page_bytes = 4 * KIB,
                     .l1_bytes = 32 * KIB,
                     .l1_ways = 8,
                     .l2_bytes = 512 * KIB,
                     .l2_ways = 8,
                     .llc_bytes = 32 * MIB,
                     .uncached_bytes = 8 * MIB,
                     .nontemporal_bytes = 16 * MIB,
                     .prefetch_streams = 16,
                     .cycle_ns = 0.27,
                     .muladd_ns = 0.034,
                     .l2_byte_ns = 0.015,
                     .llc_byte_ns = 0.02,
                     .memory_byte_ns = 0.06,
                     .task_ns = 1000},
    [FAMILY_SKYLAKE] = {.family = "skylake",
                        .line_bytes = 64,
                        .page_bytes = 4 * KIB,
                        .l1_bytes = 32 * KIB,
                        .l1_ways = 8,
                        .l2_bytes = 1 * MIB,
                        .l2_ways = 16,
                        .llc_bytes = 36 * MIB,
                        .uncached_bytes = 8 * MIB,
                        .nontemporal_bytes = 32 * MIB, /* they are slower than stores that hit its last cache */
                        .prefetch_streams = 16,
                        .cycle_ns = 0.8, /* of a virtual core, which shares its execution units */
                        .muladd_ns = 0.03,
                        .l2_byte_ns = 0.03,
                        .llc_byte_ns = 0.07,
                        .memory_byte_ns = 0.13,
                        .task_ns = 1000},
};

/* ---- Fields by name ---- */

typedef struct machine_field {
    const char *name;
    size_t offset;
    bool is_integer;
    double min;
    double max;
} machine_field;

#define INTEGER_FIELD(field, lower, upper)                                                                         \
    { .name = #field, .offset = offsetof(tc_machine, field), .is_integer = true, .min = (lower), .max = (upper) }
#define TIME_FIELD(field)                                                                                          \
    { .name = #field, .offset = offsetof(tc_machine, field), .min = 1e-6, .max = 1e9 }

/* The bounds keep all sizes that are derived from the fields positive and free of overflow. */
#define MAX_BYTES 0x1p50
static const machine_field fields[] = {
    INTEGER_FIELD(line_bytes, 16, KIB),
    INTEGER_FIELD(page_bytes, KIB, MIB),
    INTEGER_FIELD(l1_bytes, 4 * KIB, MAX_BYTES),
    INTEGER_FIELD(l1_ways, 1, 64),
    INTEGER_FIELD(l2_bytes, 4 * KIB, MAX_BYTES),
    INTEGER_FIELD(l2_ways, 1, 64),
    INTEGER_FIELD(llc_bytes, 4 * KIB, MAX_BYTES),
    INTEGER_FIELD(uncached_bytes, 4 * KIB, MAX_BYTES),
    INTEGER_FIELD(nontemporal_bytes, 4 * KIB, MAX_BYTES),
    INTEGER_FIELD(prefetch_streams, 1, KIB),
    TIME_FIELD(cycle_ns),
    TIME_FIELD(muladd_ns),
    TIME_FIELD(l2_byte_ns),
    TIME_FIELD(llc_byte_ns),
    TIME_FIELD(memory_byte_ns),
    TIME_FIELD(task_ns),
};

enum { FIELD_COUNT = sizeof fields / sizeof *fields };

const char *tc_machine_get_field(const tc_machine *machine, size_t index, double *value) {
    if (index >= FIELD_COUNT) {
        return NULL;
    }
    const void *address = (const char *)machine + fields[index].offset;
    *value = fields[index].is_integer ? (double)*(const int64_t *)address : *(const double *)address;
    return fields[index].name;
}

static bool is_name_equal(const char *name, const char *text, size_t length) {
    return strlen(name) == length && strncmp(name, text, length) == 0;
}

/* `text` has `length` characters, and is followed by a comma or a terminator. */
static tc_status set_field(tc_machine *machine, const machine_field *field, const char *text, size_t length,
                           tc_error *error) {
    char *end;
    double value = strtod(text, &end);
    bool is_valid = end == text + length && value >= field->min && value <= field->max;
    if (!is_valid || (field->is_integer && value != (double)(int64_t)value)) {
        return TC_FAIL(error, TC_INVALID, "%s is '%.*s', but must be %s from %g to %g", field->name, (int)length,
                       text, field->is_integer ? "an integer" : "a number", field->min, field->max);
    }
    void *address = (char *)machine + field->offset;
    if (field->is_integer) {
        *(int64_t *)address = (int64_t)value;
    } else {
        *(double *)address = value;
    }
    return TC_OK;
}

static tc_status apply_item(tc_machine *machine, const char *item, size_t length, tc_error *error) {
    for (const tc_machine *row = families; row < families + FAMILY_COUNT; row++) {
        if (is_name_equal(row->family, item, length)) {
            *machine = *row;
            return TC_OK;
        }
    }
    size_t name_length = strcspn(item, "=,");
    for (const machine_field *field = fields; field < fields + FIELD_COUNT; field++) {
        if (name_length < length && is_name_equal(field->name, item, name_length)) {
            return set_field(machine, field, item + name_length + 1, length - name_length - 1, error);
        }
    }
    return TC_FAIL(error, TC_INVALID, "'%.*s' is not zen3, skylake or NAME=VALUE for a field of tc_machine",
                   (int)length, item);
}

/* `source` starts the error message. */
static tc_status apply_items(tc_machine *machine, const char *text, const char *source, tc_error *error) {
    /* The decimal point must not depend on the locale of the application. */
    locale_t c_locale = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    if (!c_locale) {
        return TC_OUT_OF_MEMORY(error);
    }
    locale_t previous_locale = uselocale(c_locale);
    tc_machine result = *machine;
    tc_error cause;
    tc_status status = TC_OK;
    while (*text && status == TC_OK) {
        size_t length = strcspn(text, ",");
        status = apply_item(&result, text, length, &cause);
        text += length + (text[length] == ',');
    }
    uselocale(previous_locale);
    freelocale(c_locale);
    if (status != TC_OK) {
        return TC_FAIL(error, status, "%s: %s", source, cause.message);
    }
    *machine = result;
    return TC_OK;
}

tc_status tc_machine_parse(const char *text, tc_machine *machine, tc_error *error) {
    return apply_items(machine, text, __func__, error);
}

/* ---- The machine of this process ---- */

static tc_machine process_machine;
static tc_status override_status;
static tc_error override_error;
static atomic_bool is_initialized;

/* Intel's servers have a last-level cache on a mesh, from which one core reads several times slower than from L2.
 * All other processors are closer to Zen 3. */
static machine_family detect_family(void) {
#ifdef __x86_64__
    if (__builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f")) {
        return FAMILY_SKYLAKE;
    }
#endif
    return FAMILY_ZEN3;
}

static void init_process_machine(void) {
    tc_machine *machine = &process_machine;
    *machine = families[detect_family()];
    tc_detect_caches("/sys/devices/system/cpu/cpu0/cache", machine);
    const char *overrides = getenv("TCONTRACT_MACHINE");
    if (overrides) {
        override_status = apply_items(machine, overrides, "tc_machine_check: TCONTRACT_MACHINE", &override_error);
    }
    atomic_store_explicit(&is_initialized, true, memory_order_release);
}

const tc_machine *tc_get_machine(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!atomic_load_explicit(&is_initialized, memory_order_acquire)) {
        pthread_once(&once, init_process_machine);
    }
    return &process_machine;
}

tc_status tc_machine_check(tc_error *error) {
    tc_get_machine();
    return override_status == TC_OK ? TC_OK : TC_FAIL(error, override_status, "%s", override_error.message);
}
