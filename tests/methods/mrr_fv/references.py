"""The paper's equations, written plainly: one example at a time, in loops."""

import itertools
import math

import torch
from torch.nn import functional


def plain_decode(bart, source, target):
    """Eq. 1, 3 and 4 through `transformers`: the target's log-probability, and the mean state on its tokens."""
    output = bart(
        torch.tensor([[0, *source, 2]]), decoder_input_ids=torch.tensor([[2, 0, *target]]), output_hidden_states=True
    )
    log_probs = output.logits[0].log_softmax(-1)
    total = sum(log_probs[1 + place, token].item() for place, token in enumerate(target))
    return total, output.decoder_hidden_states[-1][0, 2:].mean(0)


def plain_proposal(bart, source, prefix, pool, separator):
    """The search's score: once the title is unique, a token competes only with those that the pool allows."""
    logits = bart(torch.tensor([[0, *source, 2]]), decoder_input_ids=torch.tensor([[2, 0, *prefix]])).logits[0, 1:]
    total = 0.0
    for place, token in enumerate(prefix):
        entries = {entry for entry in pool if entry[:place] == prefix[:place]}
        titles = {entry[: entry.index(separator) + 1] if separator in entry else entry for entry in entries}
        unique = len(titles) == 1 < len(entries)
        rivals = logits[place, list({entry[place] for entry in entries})] if unique else logits[place]
        total += (logits[place, token] - rivals.logsumexp(0)).item()
    return total


def plain_alignment(anchors, positive, negatives, temperature):
    """Eq. 2, with the positive in the denominator."""

    def term(first, second):
        return math.exp(functional.cosine_similarity(first, second, 0).item() / temperature)

    shares = [term(each, positive) / sum(term(each, other) for other in [positive, *negatives]) for each in anchors]
    return -sum(map(math.log, shares)) / len(anchors)


def plain_memory(encoder, evidence, claim):
    """Eq. 5 and 6: the pair's embedding, and the classifier's logits in the order of `THREE_VERDICTS`."""
    classifier, memory, size = encoder.backbone, encoder.memory, len(encoder.memory)
    reads, logits = [], []
    for tokens, types in encoder.segments(evidence, claim):
        words = classifier.get_input_embeddings()(torch.tensor(tokens))
        output = classifier(
            inputs_embeds=torch.cat([words[:1], memory, words[1:], memory])[None],
            token_type_ids=torch.tensor([[0] * size + types + [1] * size]),
            output_hidden_states=True,
        )
        states = output.hidden_states[-1][0]
        reads.append(states[1 : 1 + size].mean(0))
        logits.append(output.logits[0, [1, 0, 2]])
        memory = states[-size:]
    return torch.stack(reads).mean(0), torch.stack(logits).mean(0)


def plain_graph(layer, nodes, paths, hop):
    """Eq. 7 to 12 for one graph. Also returns the distances."""
    count, everyone = len(nodes), range(len(nodes))
    linked = [{i} | {j for j in everyone if (i, j) in paths or (j, i) in paths} for i in everyone]
    convolved = [
        layer.convolution.bias
        + sum(layer.convolution.lin.weight @ nodes[j] / math.sqrt(len(linked[i]) * len(linked[j])) for j in linked[i])
        for i in everyone
    ]
    blended = [(nodes[i] + convolved[i]) / 2 for i in everyone]
    for i, j in itertools.product(everyone, repeat=2):
        if functional.cosine_similarity(blended[i], blended[j], 0) > layer.threshold:
            linked[i].add(j)
    distances = []
    for i in everyone:
        reached = {i: 0}
        for steps in range(1, count):
            reached = {j: steps for k in reached for j in linked[k]} | reached
        distances.append([reached.get(j, count) for j in everyone])

    projected = [(layer.hop_weights[hop].weight @ node).chunk(layer.heads) for node in nodes]
    outputs = []
    for i in everyone:
        heads = []
        for head in range(layer.heads):
            vector, slope = layer.attention[:, head].flatten(), (2 ** (-8 / layer.heads)) ** (head + 1)
            pairs = [torch.cat([projected[i][head], projected[j][head]]) for j in everyone]
            terms = [(functional.leaky_relu(vector @ pairs[j], 0.2) - slope * distances[i][j]).exp() for j in everyone]
            heads.append(sum(terms[j] / sum(terms) * projected[j][head] for j in everyone))
        outputs.append(layer.norm(torch.cat(heads)))
    return torch.stack(outputs), distances


def plain_reasoner(reasoner, claim, chains, scores):
    """The verdict's log-probabilities after each hop that the chains reach, through eq. 13."""
    settings, shares, pooled, results = reasoner.settings, scores.softmax(0), [], []
    joined = settings.node_text == "chain"
    for hop in range(max(map(len, chains))):
        paths = [
            [" ".join(chain[: n + 1]) if joined else chain[n] for n in range(min(hop + 1, len(chain)))]
            for chain in chains
        ]
        texts = sorted({text for path in paths for text in path})
        read = {text: plain_memory(reasoner.encoder, text, claim) for text in texts}
        nodes = torch.stack([reasoner.projection(read[text][0]) for text in texts])
        edges = {(texts.index(a), texts.index(b)) for path in paths for a, b in itertools.pairwise(path)}
        nodes = nodes + plain_graph(reasoner.graph, nodes, edges, hop)[0]
        vector = vote = 0
        for share, path in zip(shares, paths, strict=True):
            vector += share * torch.stack([nodes[texts.index(text)] for text in path]).mean(0)
            vote += share * torch.stack([read[text][1].softmax(0) for text in (path[-1:] if joined else path)]).mean(0)
        pooled.append(vector)
        fused = torch.cat(pooled + [torch.zeros(settings.graph_size)] * (settings.max_hops - len(pooled)))
        results.append((vote.log() + reasoner.verdict(functional.gelu(reasoner.fusion(fused)))).log_softmax(0))
    return torch.stack(results)
