"""The published network as its equations are written, to time ours against."""

import numpy as np
import torch

import mgrgcnn as mg


def literal_epoch(X, y, n_terms=None):
    "A function that trains the dense form for one epoch."
    model = mg.MGRGCNN.as_published(max_epochs=1, random_state=0).fit(X, y)
    M, eye = torch.tensor(model.cohort_.matrix(), dtype=torch.float32).contiguous(), torch.eye(len(X))
    observed, labels = torch.tensor(~np.isnan(model.cohort_.features)), torch.tensor(y.to_numpy()).float()
    masks = [torch.zeros(M.shape[1]).index_fill(0, subset, 1) for subset in model.network_.subsets]
    adjacencies, polynomials = [graph.smooth(eye) for graph in model._graphs(model.cohort_)], []
    for A in adjacencies:
        T = [eye, -A] if n_terms else [A]
        while len(T) < (n_terms or 1):
            T.append(-2 * A @ T[-1] - T[-2])
        polynomials.append([term.where(term.abs() > 1e-15, 0) for term in T])  # subnormal numbers are slow
    layers = [torch.nn.Linear(M.shape[1] * (n_terms or 1), 51) for _ in masks]
    cell, output = torch.nn.LSTMCell(204, 204), torch.nn.Linear(204, M.shape[1])
    weights = list(torch.nn.ModuleList([*layers, cell, output]).parameters())
    optimiser = torch.optim.Adam(weights, 8e-4)

    def epoch():
        Z, state = M, None
        for _ in range(10):
            parts = zip(layers, polynomials, [Z * mask for mask in masks], strict=True)
            state = cell(
                torch.cat([f(torch.cat([T_k @ Z_i for T_k in T], 1)).relu() for f, T, Z_i in parts], 1), state
            )
            Z = Z + output(state[0]).tanh()
        loss = sum(
            42 * (Z * mask * ((eye - A) @ (Z * mask))).mean()
            for A, mask in zip(adjacencies, masks, strict=True)
        )
        loss += ((Z - M)[:, :-1] * observed).square().mean() + sum(w.square().sum() for w in weights) / 2
        loss += 84 * torch.nn.functional.binary_cross_entropy_with_logits(Z[:, -1], labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return epoch
