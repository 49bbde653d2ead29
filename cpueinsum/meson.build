project('cpueinsum', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=3'],
)

exec = dependency('tcontract-exec')
includes = include_directories('include')
internals = include_directories('src')
pkgconfig = import('pkgconfig')
check = dependency('check', required: get_option('tests'))
m = meson.get_compiler('c').find_library('m', required: false)

subdir('network')

# The kernel templates of each variant and element type. The integer multiplications are compiled once, with the
# portable vectors, and all ISAs share them.
multiply = ['multiply', 'stream', 'stream_dot']
variants = {
  'baseline': {
    'flags': ['-DTC_SIMD_PORTABLE', '-DTC_VARIANT=baseline'] +
      (meson.get_compiler('c').get_id() == 'clang' ? ['-Wno-pass-failed'] : []),
    'templates': {'i32': multiply, 'i64': multiply},
  },
}
foreach isa : exec.get_variable('isas').split()
  isa_multiply = multiply + (isa.startswith('avx') ? ['shuffle'] : [])
  variants += {
    isa: {
      'flags': exec.get_variable('cflags_' + isa).split(),
      'templates': {
        'f32': isa_multiply + ['transpose', 'combine', 'copy', 'strided_copy', 'table'],
        'f64': isa_multiply + ['transpose', 'combine'],
        'c64': isa_multiply,
        'c128': isa_multiply,
      },
    },
  }
endforeach

is_sanitized = get_option('b_sanitize') != 'none'
kernel_flags = []
if is_sanitized
  # These three checks of UBSan would triple the time to compile. ASan still checks the accesses.
  kernel_flags += ['-DCE_SANITIZED', '-fno-sanitize=null,object-size,pointer-overflow']
endif

kernels = []
foreach variant, settings : variants
  foreach elem, names : settings['templates']
    sources = []
    foreach name : names
      sources += f'src/kernels/@name@_tmpl.c'
    endforeach
    kernels += static_library(f'kernels-@elem@-@variant@', sources,
      c_args: settings['flags'] + [f'-DTC_ELEM=@elem@'] + kernel_flags,
      # The loops are unrolled by hand; -O3 would only clone them. Under a sanitizer, -O1 halves the compile time.
      override_options: [is_sanitized ? 'optimization=1' : 'optimization=2'],
      dependencies: exec.partial_dependency(compile_args: true, includes: true),
      gnu_symbol_visibility: 'hidden',
    )
  endforeach
endforeach

lib = library('cpueinsum',
  'src/kernels/select.c', 'src/kernels/select_combine.c',
  'src/strided/axes.c', 'src/strided/block_copy.c', 'src/strided/grid.c', 'src/strided/map.c',
  'src/strided/parallel_blocks.c', 'src/strided/reduce.c', 'src/strided/small_map.c',
  'src/execute/block_loop.c', 'src/execute/packing.c', 'src/execute/parallelize.c', 'src/execute/partition.c',
  'src/execute/matrix_gemm.c', 'src/execute/prefetch.c', 'src/execute/shuffle_pattern.c',
  'src/pair/blocking.c', 'src/pair/cost_model.c', 'src/pair/loop_order.c', 'src/pair/pair.c', 'src/pair/plan.c',
  'src/pair/plan_step.c', 'src/pair/problem.c', 'src/pair/small_gemm.c', 'src/pair/traffic.c',
  'src/pair/solvers/copy.c', 'src/pair/solvers/dot.c',
  'src/pair/solvers/lanes.c', 'src/pair/solvers/outer.c',
  'src/pair/solvers/shuffle.c', 'src/pair/solvers/stream.c', 'src/pair/solvers/stream_dots.c',
  'src/plan/alpha_beta.c', 'src/plan/arena.c', 'src/plan/emit.c', 'src/plan/executable.c', 'src/plan/fuse.c',
  'src/plan/layout.c', 'src/plan/rollback.c', 'src/plan/run.c', 'src/plan/run_fusion.c', 'src/plan/run_step.c',
  'src/plan/schedule.c', 'src/plan/tree.c',
  'src/api/describe.c', 'src/api/einsum.c', 'src/api/gemm.c', 'src/api/map.c', 'src/api/memory_limit.c',
  'src/api/grouped.c', 'src/api/grouped_combine.c', 'src/api/grouped_copy.c', 'src/api/grouped_gemm.c',
  'src/api/plan.c', 'src/api/run.c', 'src/api/run_slices.c', 'src/api/subplans.c', 'src/api/unchecked.c',
  c_args: exec.get_variable('dispatch_cflags').split(),
  include_directories: [includes, internals],
  link_whole: kernels,
  dependencies: [cpueinsum_network_dep, m],
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  soversion: 1,
  install_rpath: '$ORIGIN',
  install: true,
)
lib_objects = lib.extract_all_objects(recursive: false) # for programs that call internal functions
cpueinsum_dep = declare_dependency(link_with: lib, include_directories: includes, dependencies: cpueinsum_network_dep)
meson.override_dependency('cpueinsum', cpueinsum_dep)

install_subdir('include', install_dir: get_option('includedir'), strip_directory: true)
pkgconfig.generate(lib, description: 'Tensor contractions on CPUs', requires: ['cpueinsum-network', 'tcontract-exec'])

if check.found()
  subdir('tests')
endif
subdir('blas')
subdir('tapp')
