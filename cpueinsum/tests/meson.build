harness = static_library('harness', 'harness.c', 'problem.c', 'reference.c', dependencies: [cpueinsum_dep, check, m])
harness_dep = declare_dependency(link_with: harness, include_directories: '.', dependencies: [cpueinsum_dep, check, m])
suite = executable('suite', 'main.c', 'cases.c', 'gemm.c', 'notation.c', 'paths.c', 'plans.c', 'random.c',
  'rollback.c', 'routes.c', 'search.c', 'slices.c', dependencies: harness_dep)
# Tests that assert the planner's choices fix the machine. The others run with the detected one.
fixed_machine = {'TCONTRACT_MACHINE': 'zen3'}
foreach name : ['cases', 'notation', 'paths', 'plans', 'random', 'large', 'rollback', 'search', 'slices']
  test(name, suite, env: {'CK_RUN_CASE': name} + (name in ['large', 'plans'] ? fixed_machine : {}),
    suite: {'paths': 'serial', 'large': 'slow'}.get(name, 'threads'), timeout: 1800)
endforeach
# The calls without a plan take the ISA from the environment.
foreach isa : exec.get_variable('isas').split()
  test('gemm-' + isa, suite, env: {'CK_RUN_CASE': 'gemm', 'TCONTRACT_ISA': isa}, timeout: 1800)
endforeach

test('messages', executable('messages', 'messages.c', dependencies: harness_dep), suite: 'serial')

traversal = executable('traversal', 'traversal.c', dependencies: harness_dep)
foreach isa : exec.get_variable('isas').split()
  test('traversal-' + isa, traversal, env: {'TCONTRACT_ISA': isa}, timeout: 1800)
endforeach

# These call internal functions, so they link the library's objects.
# In `copies` and `methods`, small operands exceed the caches.
small_machine = {'TCONTRACT_MACHINE': 'zen3,l2_bytes=65536,uncached_bytes=131072,nontemporal_bytes=8192'}
machines = {'solvers': fixed_machine, 'copies': small_machine, 'methods': small_machine}
foreach name : ['check_kernels', 'copies', 'methods', 'scratch_bound', 'solvers']
  test(name, executable(name, name + '.c',
    objects: lib_objects,
    link_with: [harness, kernels],
    include_directories: [includes, internals],
    dependencies: [cpueinsum_network_dep, check, m],
  ), env: machines.get(name, {}), suite: name in machines ? 'threads' : 'serial', timeout: 1800)
endforeach

test('chain', executable('chain', '../examples/chain.c', dependencies: cpueinsum_dep))

# `./dev fuzz` builds with this flag. Elsewhere the target is only compiled.
fuzzes = '-fsanitize=fuzzer-no-link' in get_option('c_args')
build_target('fuzz', 'fuzz.c', target_type: fuzzes ? 'executable' : 'static_library',
  link_args: fuzzes ? '-fsanitize=fuzzer' : [], dependencies: cpueinsum_dep)
