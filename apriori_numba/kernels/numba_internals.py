"""Every use of Numba's private interfaces, each with what the public way costs.

`pyproject.toml` caps Numba's version because of this module.
"""

import pickle
from functools import cache
from typing import Any

from llvmlite import binding
from numba.core import serialize
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

NO_REFERENCE_COUNTS = frozendict(_nrt=False)
"""Options for code that never allocates. Without them, each call of a helper updates the
reference counts of its arrays atomically, and mining takes 1.2 to 6.5 times as long."""

_WRAPPER_PREFIXES = ("_ZN7cpython", "__gufunc__.", ".kernel.")
"""The functions that unpack a kernel's arguments, once for each launch or thread."""


class LinkOnceCompiler(Compiler):
    """Numba's pipeline, except that LLVM optimizes and emits a kernel once, after linking it.

    By default LLVM does both for each helper, again for each of its callers, and four times for a
    `prange` body. Compiling all kernels then takes twice as long.
    """

    def __init__(
        self, typing_context: Any, context: Any, library: Any, *signature_and_options: Any
    ) -> None:
        _, _, flags, _ = signature_and_options
        if not flags.no_cpython_wrapper:
            library = _KernelLibrary(context.codegen(), "kernel")
            library.enable_object_caching()
        context.refresh()
        context = _make_intermediate_context(context)
        super().__init__(typing_context, context, library, *signature_and_options)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        """Simplify each function of `module`, except the wrappers."""
        module.data_layout = str(self.codegen.target_data)
        for function in module.functions:
            if function.is_declaration:
                continue
            if function.name.startswith(_WRAPPER_PREFIXES):
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
            else:
                manager, builder = self.codegen._function_pass_manager()
                manager.run(function, builder)


class _KernelLibrary(_Library):
    """A kernel with all that it calls."""

    def _optimize_final_module(self) -> None:
        """Also hide the linked functions, whose names are unique only within one process."""
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal

    def _get_module_for_linking(self) -> binding.ModuleRef:
        """Return only the exported names, since no function calls a kernel.

        Numba saves this module with the machine code. Its full IR triples the time to load.
        """
        exported = [
            f'define void @"{function.name}"() {{ ret void }}'
            for function in self._final_module.functions
            if function.linkage == binding.Linkage.external and not function.is_declaration
        ]
        return binding.parse_assembly("\n".join(exported))


class _IntermediateLibrary(_Library):
    """A helper or a `prange` body, which stays LLVM IR until a kernel links it."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _IntermediateCodegen(JITCPUCodegen):
    _library_class = _IntermediateLibrary

    def set_env(self, name: str, environment: object) -> None:
        pass


@cache
def _make_intermediate_context(context: Any) -> Any:
    """Copy Numba's target `context`, which the host's own functions go on using unchanged."""
    return context.subtarget(_internal_codegen=_IntermediateCodegen("apriori_numba"))


@global_compiler_lock
def dump_machine_code(dispatcher: Dispatcher) -> bytes:
    """Serialize the only signature that `dispatcher` has compiled.

    The public way is `cache=True`. Its key is the exact processor model, so its files cannot be
    shipped. It misses an edit to a helper in another file, and passes damaged files to LLVM.
    """
    [result] = dispatcher.overloads.values()
    return serialize.dumps(result._replace(type_annotation=None)._reduce())


@global_compiler_lock
def load_machine_code(dispatcher: Dispatcher, content: bytes) -> None:
    """Give `dispatcher` the signature that `dump_machine_code` wrote.

    With `cache=True`, the first load also imports the whole compiler and SciPy, which is a quarter
    of a short program's time.
    """
    dispatcher.add_overload(CompileResult._rebuild(dispatcher.targetctx, *pickle.loads(content)))
