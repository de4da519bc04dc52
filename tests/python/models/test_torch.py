"""PyTorch's modules, through `from_torch` and through files that `torch.onnx.export` wrote."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import transformers
from torch import nn

import tallix
from chat import Step, empty_cache
from graphs import program_texts

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::DeprecationWarning", "ignore::UserWarning:torch"
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def randomised(module, seed=0):
    """No weight is left at 0 or 1, and some variances are far below one unit of fixed point."""
    torch.manual_seed(seed)
    with torch.no_grad():
        for name, tensor in module.state_dict().items():
            if name.endswith("running_var"):
                tensor.copy_(10 ** torch.linspace(-7, 0, len(tensor)))
            elif tensor.is_floating_point():
                tensor.add_(0.05 * torch.randn_like(tensor))
    return module.eval()


class Recurrent(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x)[0]


class Masked(nn.Module):
    """It keeps its mask of -inf in a buffer, and has learned a lone number."""

    def __init__(self):
        super().__init__()
        self.attention = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, activation="gelu")
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(5))
        self.temperature = nn.Parameter(torch.tensor(0.3))

    def forward(self, x):
        return self.attention(x, self.mask) * self.temperature.exp()


class Clamped(nn.Module):
    """PyTorch's optimiser fuses its two limits into one op. It splits and joins too."""

    def __init__(self):
        super().__init__()
        self.low = nn.Parameter(torch.tensor(-0.2))
        self.high = nn.Parameter(torch.tensor(0.4))

    def forward(self, x):
        first, second = torch.max(torch.min(x, self.high), self.low).chunk(2, -1)
        return torch.cat(nn.functional.logsigmoid(60 * first * second).split([1, 3], -1)[::-1], -1)


def convolutional():
    return nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1, bias=False),
        nn.BatchNorm2d(4, eps=1e-2),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.BatchNorm2d(4, eps=1e-1),
        nn.Conv2d(4, 4, 3, groups=2, padding=1, padding_mode="reflect"),
        nn.GroupNorm(2, 4),
        nn.PReLU(),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.ConvTranspose2d(4, 2, 3, 2, output_padding=1, groups=2),
        nn.AvgPool2d(3, 2, ceil_mode=True),
        nn.Hardswish(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Dropout(),
        nn.Linear(2, 3),
        nn.LogSoftmax(1),
    )


MODULES = {
    "convolutional": (convolutional, (2, 3, 8, 8)),
    "lstm": (lambda: Recurrent(nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True)), (2, 5, 8)),
    "gru": (lambda: Recurrent(nn.GRU(8, 6)), (5, 2, 8)),
    "masked": (Masked, (2, 5, 8)),
    "clamped": (Clamped, (2, 5, 8)),
}


def example(shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def loaded_by(route, module, x, folder):
    if route == "from_torch":
        return tallix.onnx.from_torch(module, x)
    path = folder / "model.onnx"
    torch.onnx.export(module, (torch.tensor(x),), path, dynamo=route == "export", verbose=False)
    return tallix.onnx.load(path)


ROUTES = ["from_torch", "export", "older export"]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", MODULES)
def test_a_module_agrees_with_pytorch_on_a_real_cluster(name, route, tmp_path, owner):
    build, shape = MODULES[name]
    module = randomised(build())
    x = example(shape)
    function, weights = loaded_by(route, module, x, tmp_path)
    result = owner.jit(function)(owner.put("weights", weights), x)
    np.testing.assert_allclose(result, module(torch.tensor(x)).detach(), atol=2e-3)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("build", [Masked, Clamped])
def test_two_modules_of_one_shape_give_one_program(build, route, tmp_path):
    x = example((2, 5, 8))
    loaded = [loaded_by(route, randomised(build(), seed), x, tmp_path) for seed in range(2)]
    one, other = program_texts(loaded, x)
    assert one == other


def test_weights_that_are_zero_or_alike_do_not_show():
    modules = [nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 4), nn.LayerNorm(4)) for _ in range(2)]
    randomised(modules[0])
    for parameter in modules[1].parameters():
        nn.init.zeros_(parameter)
    x = example((2, 4))
    one, other = program_texts([tallix.onnx.from_torch(module, x) for module in modules], x)
    assert one == other


def test_a_module_in_training_is_exported_for_inference_and_left_as_it_was():
    module = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout())
    x = example((3, 4))
    function, weights = tallix.onnx.from_torch(module, x)
    assert all(part.training for part in module.modules())
    np.testing.assert_allclose(function(weights, x), module.eval()(torch.tensor(x)).detach(), atol=1e-5)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_the_nearest_element_is_pytorchs(mode):
    class Resized(nn.Module):
        def forward(self, x):
            by_size = [nn.functional.interpolate(x, size, mode=mode) for size in range(11, 40)]
            by_scale = [nn.functional.interpolate(x, scale_factor=tenths / 10, mode=mode) for tenths in range(3, 20)]
            return torch.cat(by_size + by_scale, -1)

    for length in (10, 14, 26):
        x = torch.arange(float(length))[None, None]
        function, weights = tallix.onnx.from_torch(Resized(), x)
        np.testing.assert_array_equal(function(weights, x.numpy()), Resized()(x))


def test_a_tensor_as_an_argument_gets_advice():
    with pytest.raises(tallix.InputError, match="numpy"):
        tallix.jit(jnp.sum)(torch.ones(2))


def test_a_module_that_branches_on_its_data_is_refused():
    class Branching(nn.Module):
        def forward(self, x):
            return x if x.sum() > 0 else -x

    with pytest.raises(tallix.ProgramError, match="PyTorch cannot export the module: .*data-dependent"):
        tallix.onnx.from_torch(Branching(), example(3))


def test_bert_takes_its_inputs_by_name_and_in_any_length():
    config = transformers.BertConfig(
        vocab_size=50, hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=32
    )
    bert = randomised(transformers.BertModel(config))
    ids = torch.randint(50, (3, 7))
    longer = {"input_ids": ids, "attention_mask": (torch.arange(7) < torch.tensor([[7], [3], [5]])).long()}
    shorter = {name: tensor[:2, :4] for name, tensor in longer.items()}
    free = dict.fromkeys(range(2), torch.export.Dim.AUTO)
    function, weights = tallix.onnx.from_torch(bert, kwargs=shorter, dynamic_shapes=dict.fromkeys(shorter, free))
    private = tallix.jit(function)
    states, pooled = private(weights, **{name: tensor.numpy() for name, tensor in longer.items()})
    expected = bert(**longer)
    np.testing.assert_allclose(states, expected.last_hidden_state.detach(), atol=2e-3)
    np.testing.assert_allclose(pooled, expected.pooler_output.detach(), atol=2e-3)

    # Both layers call the same function of JAX's for their softmax.
    locations = {op["location"] for op in private.last_report["ops"] if op["op"] == "exponential"}
    assert locations == {f"layer encoder.layer.{index}.attention.self" for index in range(2)}


def test_a_language_model_whose_squares_pass_the_range_gives_pytorchs_tokens():
    config = transformers.LlamaConfig(
        vocab_size=50,
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        intermediate_size=32,
        tie_word_embeddings=True,
    )
    llama = randomised(transformers.LlamaForCausalLM(config))
    with torch.no_grad():
        llama.model.embed_tokens.weight *= 3e5
    cache = empty_cache(config, 6)
    function, weights = tallix.onnx.from_torch(Step(llama), (cache, np.int32(0), np.int32(0)))
    assert sum(weight.shape == (50, 16) for weight in weights.values()) == 1
    private = tallix.jit(function, public_argnums=3)
    prompt = [3, 14, 15, 9, 26]
    tokens = []
    for position, token in enumerate(prompt):
        following, cache = private(weights, cache, token, position)
        tokens.append(int(following))
    expected = llama(torch.tensor([prompt]))
    assert tokens == expected.logits[0].argmax(1).tolist()
    np.testing.assert_allclose(cache[1, 1, :, :, :5], expected.past_key_values.layers[1].values.detach(), atol=1e-3)


def test_an_lstm_sends_no_more_than_one_in_jax():
    def in_jax(weights, x):
        def step(state, inputs):
            gates = jnp.concatenate([inputs, state[0]], 1) @ weights["w"] + weights["b"]
            keep, write, show, new = jnp.split(gates, 4, 1)
            memory = jax.nn.sigmoid(keep) * state[1] + jax.nn.sigmoid(write) * jnp.tanh(new)
            hidden = jax.nn.sigmoid(show) * jnp.tanh(memory)
            return (hidden, memory), hidden

        return jax.lax.scan(step, (jnp.zeros((4, 32)),) * 2, x)[1]

    x = example((10, 4, 16))
    function, weights = tallix.onnx.from_torch(Recurrent(nn.LSTM(16, 32)), x)
    by_hand = tallix.jit(in_jax).explain({"w": example((48, 128)), "b": example(128)}, x, latency_ms=0)
    assert tallix.jit(function).explain(weights, x, latency_ms=0)["bytes"] <= 1.05 * by_hand["bytes"]


def test_warnings_and_costs_name_the_modules_own_layers():
    module = nn.Sequential()
    for index in range(30):
        module.add_module(f"block{index}", nn.Linear(4, 64 if index == 29 else 4))
    nn.init.constant_(module.block0.weight, 1e7)
    x = 1e4 * example((2, 4))
    function, weights = tallix.onnx.from_torch(module, x)
    private = tallix.jit(function)
    with pytest.warns(tallix.AccuracyWarning, match="(?s)overflows.*traced from layer block0"):
        private(weights, x)
    lines = repr(private.explain(weights, x)).splitlines()
    assert lines[0].startswith("aby3:")
    assert lines[4].startswith("layer block29 ")
    assert [line.split() for line in lines[-2:-1]] == [["weights", "60", "tensors", "secret"]]
