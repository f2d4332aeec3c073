"""tinygrad trains a two-layer network with Adam, under its JIT. The weights, Adam's moments and the
state of the generator that draws the batches all stay on the GPU."""

import numpy as np
import steps
from tinygrad import Context, Tensor, TinyJit, nn

SAMPLES, BATCH, INPUTS, HIDDEN, OUTPUTS = 512, 16, 32, 64, 8
RATE = 0.01


def train_with_numpy(weights, inputs, targets, batches):
    means = [np.zeros_like(weight) for weight in weights]
    squares = [np.zeros_like(weight) for weight in weights]
    for step, rows in enumerate(batches, start=1):
        first, second = weights
        hidden = np.tanh(inputs[rows] @ first.T)
        error = 2 * (hidden @ second.T - targets[rows]) / (BATCH * OUTPUTS)
        gradients = [(error @ second * (1 - hidden**2)).T @ inputs[rows], error.T @ hidden]
        for i, gradient in enumerate(gradients):
            means[i] += 0.1 * (gradient - means[i])
            squares[i] += 0.001 * (gradient**2 - squares[i])
            scale = np.sqrt(squares[i] / (1 - 0.999**step)) + 1e-8
            weights[i] -= RATE * means[i] / (1 - 0.9**step) / scale
    return weights


def main():
    chance = np.random.default_rng(1)
    inputs = chance.standard_normal((SAMPLES, INPUTS), dtype=np.float32)
    targets = np.sin(inputs[:, :OUTPUTS]) + inputs[:, -OUTPUTS:] / 2
    gpu_inputs, gpu_targets = Tensor(inputs).realize(), Tensor(targets).realize()

    Tensor.manual_seed(1)
    first, second = nn.Linear(INPUTS, HIDDEN, bias=False), nn.Linear(HIDDEN, OUTPUTS, bias=False)
    weights = [first.weight.realize(), second.weight.realize()]
    initial = [weight.numpy().astype(np.float64) for weight in weights]
    adam = nn.optim.Adam(weights, lr=RATE)

    @TinyJit
    @Context(TRAINING=1)
    def train_step():
        rows = Tensor.randint(BATCH, high=SAMPLES).realize()
        adam.zero_grad()
        loss = (second(first(gpu_inputs[rows]).tanh()) - gpu_targets[rows]).square().mean()
        loss.backward()
        return loss.realize(*adam.schedule_step()), rows

    batches, losses = [], []
    for step in steps.each():
        loss, rows = train_step()
        batches.append(rows.numpy())
        losses.append(loss.item())
        steps.report(step, losses[-1])

    state = nn.state.get_state_dict(adam)
    steps.report_state(**{name: tensor.numpy() for name, tensor in state.items()})
    assert losses[-1] < losses[0] / 2
    expected = train_with_numpy(initial, inputs, targets, batches)
    for weight, expected_weight in zip(weights, expected, strict=True):
        np.testing.assert_allclose(weight.numpy(), expected_weight, atol=1e-4)
    steps.report("agrees with NumPy")


main()
