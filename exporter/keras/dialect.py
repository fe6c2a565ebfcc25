"""Keras's dialect. An operator is one call of a layer, or of a function that stands among the layers.

Its inputs are the call's tensors, then the layer's weights, whose slots have their names. Its attributes are
the layer's config, the call's keyword arguments, and `args` for the positional ones.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from graphferry.exporter.keras import calling, masks, precision
from graphferry.exporter.keras.masks import mask_of
from graphferry.exporter.keras.serialized import Config, decoded, release_of, settings_of, type_of
from graphferry.exporter.keras.traits import Names, Traits
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.lowering.rules import Dialect, Function, Rule, is_ours, unusable_as_refusal
from graphferry.ir.operator import Operator

ARGS = "args"
TENSOR_SLOT = "input"  # of every input that is no weight
TWO_WAYS_OUT = (
    "Export a SavedModel, which holds the graph of your code:  keras.models.load_model(PATH).export(FOLDER)\n"
    "    Or register the layer in a few lines, as docs/keras.md shows, and load them:  --plugin my_layers.py"
)


def keras_version(op: Emitter) -> tuple[int, ...]:
    """Return the major and minor number of the release that saved the layer at hand."""
    return release_of(op.source["keras_version"])


@dataclass(frozen=True)
class Layer:
    """A layer with its weights, which a rule gets for each of its `children`, and may call."""

    type: str
    config: Config
    weights: Mapping[str, Value]

    def __call__(self, op: Emitter, /, *args: Any, **kwargs: Any) -> Any:
        return self.checked_rule().call(op, self, args, kwargs)

    def checked_rule(self) -> CallRule:
        rule = keras.rule_named(self.type)
        if rule is None:
            raise Unsupported(f"holds {self.type}, which {keras.refusal(self.type)}", TWO_WAYS_OUT)
        rule.check_settings(self.config)
        return rule

    def children(self) -> dict[str, Layer]:
        configs = (keras.traits_of(self.type) or Traits()).children(self.config)
        return {
            path: Layer(type_of(child), settings_of(child), _below(path, self.weights))
            for path, child in configs.items()
        }


@dataclass(frozen=True)
class CallRule(Rule):
    """Its function takes the call's arguments, and by name the layer's settings and weights."""

    traits: Traits | None = None  # None for a function, which has no weights and no dtype policy

    def check(self, operator: Operator) -> None:
        self.check_settings(operator.attributes)

    def check_settings(self, settings: Config) -> None:
        if self.traits is not None:
            precision.compute_dtype(settings["dtype"])  # A quantized layer has odd settings too.
        taken = {self.spelling.get(p.name, p.name) for p in self.parameters}
        known = {ARGS, *taken, *self.ignores, *self.dialect.irrelevant, *self._switches(settings)}
        for name, value in settings.items():
            if name not in known and not self.is_neutral(name, value):
                raise Unsupported(f"has the setting {name}={value!r:.60}, which its rule does not handle")

    def _switches(self, settings: Config) -> list[str]:
        """The settings that are handled by being a layer: its policy, and those that leave out weights."""
        if self.traits is None:
            return []
        names = (n if isinstance(n, str) else n(settings) for n in (self.traits.weights, self.traits.state))
        return ["dtype", *(entry.partition(":")[2] for entry in " ".join(names).split())]

    def apply(self, op: Emitter, operator: Operator, inputs: Sequence[Any]) -> Sequence[Any]:
        slots = zip(operator.meta["input_slots"], inputs, strict=True)
        weights = {slot: value for slot, value in slots if slot != TENSOR_SLOT}
        with unusable_as_refusal(AttributeError):  # A config may hold anything where a dict belongs.
            settings = {name: decoded(op, value, inputs) for name, value in operator.attributes.items()}
            args = settings.pop(ARGS)
            results = calling.flattened(self.call(op, Layer(operator.type, settings, weights), args, {}))
        if "output_slots" in operator.meta and len(results) > len(operator.outputs):
            raise Unsupported("has several outputs, in a model that expects one", "Use a Functional model")
        return results

    def call(self, op: Emitter, layer: Layer, args: Sequence[Any], kwargs: Config) -> Any:
        settings = {name: decoded(op, value) for name, value in layer.config.items()} | dict(kwargs)
        if self.traits is None:
            return self._bound_call(op, args, settings)
        version, dtype = keras_version(op), precision.compute_dtype(settings["dtype"])
        working, given = precision.widened(dtype), self._first_argument(args, settings)
        if self.traits.autocast:
            if masks.casts_lose_masks(version):
                args, settings = calling.unmasked_unless(dtype, (args, settings))
            args, settings = precision.floats_as(op, (args, settings), working)
        x = self._first_argument(args, settings)
        settings |= calling.masks_of_call(version, x, args, settings)
        weights = precision.floats_as(op, dict(layer.weights), working)
        settings |= {path.replace("/", "_"): weight for path, weight in weights.items()}
        settings |= {"dtype": working, "compute_dtype": dtype, "layer_type": layer.type}
        settings |= {"weights": weights, "children": layer.children()}
        results = self._bound_call(op, args, settings)
        if self.traits.passes_mask and results is x and version >= (3, 0):
            is_uncast = isinstance(x, Value) and (x is given or given.dtype == dtype)
            if is_uncast and settings["mask_to_pass"] is mask_of(given):
                return given  # the very tensor, whose mask a later call may change
        results = calling.as_new_tensors(results, args)
        if self.traits.passes_mask:
            results = calling.with_first_masked(results, settings["mask_to_pass"])
        return results if dtype == working else precision.floats_as(op, results, dtype)

    def _first_argument(self, args: Sequence[Any], settings: Config) -> Any:
        return args[0] if args else next((settings.get(p.name) for p in self.parameters), None)

    def _bound_call(self, op: Emitter, args: Sequence[Any], settings: Config) -> Any:
        """As in Python, and unlike in other dialects, a None that is given does not mean the default."""
        remaining = list(args)
        positional, keywords = [], {}
        for parameter in self.parameters:
            name = self.spelling.get(parameter.name, parameter.name)
            if parameter.takes_the_rest:
                positional += [parameter.argument(op, given) for given in remaining]
                remaining = []
                continue
            if parameter.is_operand and remaining:
                given, is_given = remaining.pop(0), True
            else:
                given, is_given = settings.get(name), name in settings
            argument = None if is_given and given is None else parameter.argument(op, given)
            if parameter.is_operand:
                positional.append(argument)
            else:
                keywords[parameter.name] = argument
        if any(given is not None for given in remaining):
            raise Unsupported(f"is called with {len(args)} arguments, which its rule does not handle")
        return self.function(op, *positional, **keywords)


def _below(folder: str, weights: Mapping[str, Value]) -> dict[str, Value]:
    return {path[len(folder) + 1 :]: w for path, w in weights.items() if path.startswith(f"{folder}/")}


@dataclass
class KerasDialect(Dialect):
    inference_forms: dict[str, str] = field(default_factory=dict)  # see `only_in_training`

    def completed(self, op_type: str, rule: Rule) -> Rule:
        return CallRule(self, rule.function, None, rule.spelling, rule.ignores)

    def layer(
        self,
        types: str,
        /,
        *,
        weights: Names = "",
        state: Names = "",
        children: Callable[[Config], Mapping[str, Config]] = Traits.children,
        passes_mask: bool = False,
        autocast: bool = True,
        state_size: Callable[[Config], Sequence[Any]] = Traits.state_size,
        ignores: str = "",
        **spelling: str,
    ) -> Callable[[Function], Function]:
        """Register a function for the layers in `types`, which spaces separate.

        `weights` names the trainable weights in the order in which the layer makes them, and `state` the
        others. `bias:use_bias` is there unless that setting is off. `cell/kernel` belongs to the attribute
        `cell`, and is passed as `cell_kernel`. `children` returns the layers in the config, by attribute.
        With `passes_mask`, the result has the input's mask. Without `autocast`, inputs keep their dtype.
        A recurrent cell's `state_size` returns the size, or the shape, of each state of one row.

        The function may also take `mask`, `mask_to_pass`, `children`, all its `weights` by path, its
        `layer_type`, its `compute_dtype`, and the `dtype` in which that is computed here.
        """
        traits = Traits(weights, state, children, passes_mask, autocast, state_size)

        def register(function: Function) -> Function:
            self.rule(types, None, ignores=ignores, **spelling)(function)
            for op_type in types.split():
                rule = self.rules[op_type]
                if isinstance(rule, CallRule) and rule.function is function:
                    self.rules[op_type] = replace(rule, traits=traits)
            return function

        return register

    def only_in_training(self, types: str, *, otherwise: str = "Identity") -> None:
        """Name layers that pruning replaces with a layer of the type `otherwise`, which gets their policy."""
        self.inference_forms |= dict.fromkeys(types.split(), otherwise)

    def rule_named(self, op_type: str) -> CallRule | None:
        """A plugin may leave out its layer's package. A rule of ours never stands in for such a layer."""
        rule = self.rules.get(op_type)
        if rule is None and (short := self.rules.get(op_type.rpartition(">")[2])):
            rule = None if is_ours(short.function) else short
        assert rule is None or isinstance(rule, CallRule)
        return rule

    def rule_for(self, operator: Operator) -> Rule | None:
        return self.rule_named(operator.type)

    def traits_of(self, op_type: str) -> Traits | None:
        """Return None for a layer of which nothing is known."""
        rule = self.rule_named(op_type)
        has_no_weights = op_type in self.inference_forms or op_type.startswith(("ops.", "tf.", "Lambda>"))
        return (rule and rule.traits) or (Traits() if rule or has_no_weights else None)

    def refusal(self, op_type: str) -> Unsupported:
        if op_type.startswith("Lambda>"):
            return Unsupported("is a Lambda, whose Python code is never run", TWO_WAYS_OUT)
        if ">" in op_type:
            return Unsupported("is a custom layer, whose code is not in the file", TWO_WAYS_OUT)
        if reason := self.why_missing(op_type):
            return Unsupported(f"has no rule: {reason}", TWO_WAYS_OUT)
        is_function = op_type.startswith(("ops.", "tf."))
        return Unsupported("has no rule" if is_function else "is a custom or unknown layer", TWO_WAYS_OUT)


keras = KerasDialect(
    "keras",
    # What only building or training reads. A rule whose answer depends on `training` or `mask` takes it.
    irrelevant={"name", "trainable", "batch_input_shape", "seed", "training", "mask"},
    remarks=r"(.*_)?(initializer|regularizer|constraint)|lora_(rank|alpha)",
    neutral={"quantization_config": None},
)
