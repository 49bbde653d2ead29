from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, Self, TypeAlias, TypeVar, overload

import numpy as np
import numpy.typing as npt

from ._array import Array
from ._engine import Engine
from ._plan import Plan
from ._typing import ArrayFunction, Axes, DType, Integers, Operand, Result

_Optimize: TypeAlias = bool | str | Sequence[Any] | Plan | None
_Order: TypeAlias = Literal["K", "A", "C", "F"]
_Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
_Labels: TypeAlias = tuple[int, ...]
_Shapes: TypeAlias = tuple[tuple[int, ...], ...]

version: str

class DeviceError(RuntimeError): ...
class CancelledError(RuntimeError): ...

class ArrayBase:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def device(self) -> str: ...
    def __array__(self) -> npt.NDArray[Any]: ...  # Array, the only subclass, defines it.
    def __add__(self, other: Operand, /) -> Array: ...
    def __radd__(self, other: Operand, /) -> Array: ...
    def __sub__(self, other: Operand, /) -> Array: ...
    def __rsub__(self, other: Operand, /) -> Array: ...
    def __mul__(self, other: Operand, /) -> Array: ...
    def __rmul__(self, other: Operand, /) -> Array: ...
    def __truediv__(self, other: Operand, /) -> Array: ...
    def __rtruediv__(self, other: Operand, /) -> Array: ...
    def __floordiv__(self, other: Operand, /) -> Array: ...
    def __rfloordiv__(self, other: Operand, /) -> Array: ...
    def __mod__(self, other: Operand, /) -> Array: ...
    def __rmod__(self, other: Operand, /) -> Array: ...
    def __pow__(self, other: Operand, /) -> Array: ...
    def __rpow__(self, other: Operand, /) -> Array: ...
    def __matmul__(self, other: Operand, /) -> Array: ...
    def __rmatmul__(self, other: Operand, /) -> Array: ...
    def __neg__(self) -> Array: ...
    def __abs__(self) -> Array: ...
    def __eq__(self, other: object, /) -> Array: ...  # type: ignore[override]
    def __ne__(self, other: object, /) -> Array: ...  # type: ignore[override]
    def __lt__(self, other: Operand, /) -> Array: ...
    def __le__(self, other: Operand, /) -> Array: ...
    def __gt__(self, other: Operand, /) -> Array: ...
    def __ge__(self, other: Operand, /) -> Array: ...

class EngineBase:
    def __new__(cls, thread_count: int, policy: str, cuda_ordinal: int, allows_tf32: bool, /) -> Self: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception_information: object) -> None: ...
    def _count_threads(self) -> int: ...
    def _get_stream(self) -> int: ...
    def _get_cache_stats(self, name: str, /) -> tuple[int, int, int, int, int, int]: ...
    def _set_cache_limits(self, name: str | None, max_entries: int, max_bytes: int, /) -> int: ...
    def _clear_caches(self, name: str | None, /) -> int: ...

def set_array_type(array_type: type[ArrayBase], /) -> None: ...
def set_main_thread(thread_id: int, /) -> None: ...
def get_engine() -> Engine: ...
def exchange_default_engine(engine: Engine | None, /) -> Engine | None: ...
def from_numpy(source: object, shares_memory: bool, /) -> Array: ...
def to_numpy(array: ArrayBase, ignores_tapes: bool, /) -> tuple[npt.NDArray[Any], bool]: ...
@overload
def einsum(
    subscripts: str,
    first_operand: Array,
    /,
    *operands: Operand,
    dtype: DType | None = None,
    order: _Order = "K",
    casting: _Casting = "safe",
    optimize: _Optimize = "auto",
    max_bytes: int | None = None,
    progress: Callable[[float], object] | None = None,
) -> Array: ...
@overload
def einsum(
    *operands: Any,
    out: npt.NDArray[Any] | None = None,
    dtype: DType | None = None,
    order: _Order = "K",
    casting: _Casting = "safe",
    optimize: _Optimize = "auto",
    max_bytes: int | None = None,
    progress: Callable[[float], object] | None = None,
) -> Result: ...
def contract(
    equation: str,
    operands: tuple[Any, ...],
    order: str,
    path: Iterable[Any] | None,
    slicing: tuple[_Labels, int] | None,
    max_bytes: int,
    progress: Callable[[float], object] | None,
    out: npt.NDArray[Any] | None,
    /,
) -> Result: ...
def parse_equation(equation: str, shapes: _Shapes, /) -> tuple[tuple[_Labels, ...], _Labels, tuple[int, ...]]: ...
def find_path(
    equation: str,
    shapes: _Shapes,
    dtype: DType,
    path: Iterable[Any] | None,
    max_bytes: int,
    minimizes_muladds: bool,
    seconds: float,
    iterations: int,
    seed: int,
    /,
) -> tuple[list[tuple[int, ...]], _Labels, int, int, float, float]: ...

# ---- Elementwise operations ----

_Unary: TypeAlias = ArrayFunction[[]]
_Binary: TypeAlias = ArrayFunction[[Operand]]
_Ternary: TypeAlias = ArrayFunction[[Operand, Operand]]

absolute: _Unary
angle: _Unary
arccos: _Unary
arcsin: _Unary
arctan: _Unary
ceil: _Unary
conjugate: _Unary
cos: _Unary
cosh: _Unary
erf: _Unary
exp: _Unary
expm1: _Unary
floor: _Unary
gelu: _Unary
imag: _Unary
isfinite: _Unary
isinf: _Unary
isnan: _Unary
log: _Unary
log10: _Unary
log1p: _Unary
log2: _Unary
logical_not: _Unary
negative: _Unary
real: _Unary
round: _Unary
rsqrt: _Unary
sigmoid: _Unary
sign: _Unary
sin: _Unary
sinh: _Unary
softplus: _Unary
sqrt: _Unary
tan: _Unary
tanh: _Unary
add: _Binary
arctan2: _Binary
divide: _Binary
equal: _Binary
floor_divide: _Binary
greater: _Binary
greater_equal: _Binary
hypot: _Binary
less: _Binary
less_equal: _Binary
logical_and: _Binary
logical_or: _Binary
logical_xor: _Binary
make_complex: _Binary
maximum: _Binary
minimum: _Binary
multiply: _Binary
not_equal: _Binary
power: _Binary
remainder: _Binary
subtract: _Binary
xlogy: _Binary
clip: _Ternary
where: _Ternary
astype: ArrayFunction[[DType | None]]
isclose: ArrayFunction[[Operand, float, float, bool]]
linear_combination: ArrayFunction[[tuple[Operand, ...]]]

# ---- Products and rearrangements ----

kron: _Binary
matmul: _Binary
vdot: _Binary
tensordot: ArrayFunction[[Operand, Integers, Integers]]
ascontiguousarray: _Unary
asfortranarray: _Unary
stop_gradient: _Unary
flip: ArrayFunction[[Axes]]
squeeze: ArrayFunction[[Axes]]
transpose: ArrayFunction[[Axes]]
broadcast_to: ArrayFunction[[Integers]]
expand_dims: ArrayFunction[[Integers]]
reshape: ArrayFunction[[Integers]]
reshape_column_major: ArrayFunction[[Integers]]
diagonal: ArrayFunction[[int, int, int]]
embed_diagonal: ArrayFunction[[int, int, int]]
tril: ArrayFunction[[int]]
triu: ArrayFunction[[int]]
pad: ArrayFunction[[Integers, Integers, Operand]]

def concatenate(operands: tuple[Operand, ...], axis: int, /) -> Result: ...
def stack(operands: tuple[Operand, ...], axis: int, /) -> Result: ...
def upload(x: Operand, /) -> Array: ...
def download(x: Operand, /) -> Array: ...

# ---- Operations along axes ----

all: ArrayFunction[[Axes]]
any: ArrayFunction[[Axes]]
argmax: ArrayFunction[[Axes]]
argmin: ArrayFunction[[Axes]]
count_nonzero: ArrayFunction[[Axes]]
log_softmax: ArrayFunction[[Axes]]
logsumexp: ArrayFunction[[Axes]]
max: ArrayFunction[[Axes]]
mean: ArrayFunction[[Axes]]
min: ArrayFunction[[Axes]]
norm: ArrayFunction[[Axes]]
prod: ArrayFunction[[Axes]]
softmax: ArrayFunction[[Axes]]
sum: ArrayFunction[[Axes]]
std: ArrayFunction[[Axes, float]]
var: ArrayFunction[[Axes, float]]
argsort: ArrayFunction[[int]]
cumprod: ArrayFunction[[int]]
cumsum: ArrayFunction[[int]]
sort: ArrayFunction[[int]]
trace: ArrayFunction[[int, int, int]]
layer_norm: ArrayFunction[[Axes, tuple[Operand, ...], tuple[Operand, ...], float]]
searchsorted: ArrayFunction[[Operand, bool]]
nonzero: _Unary
nonzero_padded: ArrayFunction[[int, int]]

def top_k(x: Operand, k: int, axis: int, /) -> tuple[Result, Result]: ...

# ---- Indexing ----

select: ArrayFunction[[int, int]]
slice_axis: ArrayFunction[[int, int, int, int]]
gather: ArrayFunction[[tuple[Operand, ...], Integers]]
scatter: ArrayFunction[[tuple[Operand, ...], Integers, Operand]]
scatter_add: ArrayFunction[[tuple[Operand, ...], Integers, Operand]]
take: ArrayFunction[[Operand, int]]
take_along_axis: ArrayFunction[[Operand, int]]
put_along_axis: ArrayFunction[[Operand, Operand, int]]
dynamic_slice: ArrayFunction[[Operand, Integers]]
dynamic_update: _Ternary

# ---- Creation ----

def full(value: Operand, shape: Integers, dtype: DType | None, /) -> Array: ...
def eye(row_count: int, column_count: int, dtype: DType | None, /) -> Array: ...
def arange(start: float, stop: float, step: float, dtype: DType, /) -> Array: ...
def random_uniform(seed: Operand, shape: Integers, dtype: DType, /) -> Array: ...
def random_normal(seed: Operand, shape: Integers, dtype: DType, /) -> Array: ...
def random_integers(seed: Operand, shape: Integers, dtype: DType, low: int, high: int, /) -> Array: ...
def split_seed(seed: Operand, count: int, /) -> Array: ...
def advance_seed(seed: Operand, /) -> Array: ...

# ---- Linear algebra ----

_Truncation: TypeAlias = tuple[int, int, float, float, float, float, bool]

def linalg(
    family: str,
    operands: tuple[Operand, ...],
    /,
    variant: int = ...,
    fixes_gauge: bool = ...,
    transposition: int = ...,
    is_right: bool = ...,
    is_upper: bool = ...,
    is_unit: bool = ...,
    norm: int = ...,
    rcond: float = ...,
    truncation: _Truncation = ...,
    broadening: float = ...,
    reports_outcomes: bool = ...,
) -> tuple[Result, ...]: ...
def factorize_low_rank(
    operands: tuple[Operand], truncation: _Truncation, is_hermitian: bool, /
) -> tuple[Result, ...]: ...
def svd_randomized(
    operands: tuple[Operand], truncation: _Truncation, oversampling: int, power_iterations: int, seed: int, /
) -> tuple[Result, ...]: ...

# ---- Transformations ----

_Value = TypeVar("_Value")
_Arrays: TypeAlias = tuple[Array, ...]

def to_array(x: Operand, /) -> Array: ...
def watch(x: Operand, /) -> Array: ...
def is_tracked(x: object, /) -> bool: ...
def is_transforming() -> bool: ...
def call_on_tape(function: Callable[[], _Value], /) -> _Value: ...
def call_outside_tape(function: Callable[[], _Value], /) -> _Value: ...
def create_tape() -> object: ...
def resume_tape(tape: object, function: Callable[[], _Value], /) -> _Value: ...
def backward(arrays: _Arrays, output_count: int, /) -> _Arrays: ...
def call_as_operation(
    function: Callable[..., _Arrays],
    rule: Callable[[_Arrays, _Arrays], tuple[Array | None, ...]] | None,
    arguments: tuple[Operand, ...],
    /,
) -> _Arrays: ...
def compile_function(function: Callable[..., _Arrays], examples: tuple[Operand, ...], /) -> object: ...
def run_program(program: object, inputs: tuple[Operand, ...], /) -> _Arrays: ...
def format_program(program: object, as_graphviz: bool, /) -> str: ...

# ---- DLPack and files ----

def to_dlpack(array: Array, is_versioned: bool, stream: int, allows_copy: bool, /) -> object: ...
def from_dlpack(capsule: object, /) -> Array: ...
def load(path: bytes, is_archive: bool, /) -> Array | dict[str, Array]: ...
def save_npy(path: bytes, array: Operand, /) -> None: ...
def save_npz(path: bytes, names: tuple[str, ...], arrays: tuple[Operand, ...], compresses: bool, /) -> None: ...

# ---- Symmetric tensors and Krylov solvers ----

def create_structure(
    symmetry: _Labels, indices: tuple[Any, ...], charge: _Labels, fuses_indices: bool, /
) -> object: ...
def describe_structure(structure: object, /) -> tuple[_Labels, tuple[Any, ...], _Labels, int]: ...
def list_blocks(structure: object, /) -> _Shapes: ...
def hash_structure(structure: object, /) -> int: ...
def is_same_structure(first: object, second: object, /) -> bool: ...
def apply_symmetric(name: str, /, *arguments: object) -> Any: ...
def save_symmetric(path: bytes, entries: tuple[tuple[str, Any], ...], compresses: bool, /) -> None: ...
def load_symmetric(path: bytes, /) -> tuple[tuple[str, Any], ...]: ...
def solve_krylov(
    name: str,
    function: Callable[[Array, _Arrays], tuple[Array]],
    operands: tuple[Operand, ...],
    has_guess: bool,
    options: tuple[float, int, int, int],
    eigen_options: tuple[int, int, bool],
    time: tuple[float, float],
    /,
) -> tuple[tuple[Array, Array, Array], int, float, bool]: ...
