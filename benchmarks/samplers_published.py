"""Our means against published ones, mostly at their sizes: python benchmarks/samplers_published.py [--all]

Each row is the distance between the two means, in published standard deviations of one teacher; the target is 2. The
data are not part of this repository; --data names their folder. --all adds the slow cases (ten minutes).
"""

import argparse
from pathlib import Path

import pandas

import meanfield as mf
from meanfield.replica import MLP, simulate

NOISE = {"relu": 0.1, "tanh2": 0.1, "h2": 1.25, "h23": 1.25}
READOUTS = {"ones": "ones", "4point": "four_point", "gauss": "gaussian"}


def check(case, mean, std, net, alpha, *arguments, **options):
    ours = simulate(net, alpha, *arguments, **options, rng=0)
    note = f"ours {ours.test_error:.4g} from {len(ours.runs)}, published {mean:.4g} ± {std:.2g}"
    note += "" if ours.equilibrated else f"; {ours.diagnosis}"
    distance = abs(ours.test_error - mean) / std
    print(f"{ours.label}, {case}, α = {alpha:g}: {distance:.1f} σ{', MISSED' * int(distance > 2)}; {note}", flush=True)


def row_at(path, alpha):
    return pandas.read_csv(path).set_index("alpha").loc[alpha]


def gamp(folder, everything):
    for row in pandas.read_csv(folder / "gamp" / "gaussW_d200_excerpt.csv").itertuples():
        if row.alpha in (0.375, 1.125) or (everything and row.readout == "ones"):
            name = row.activation.removesuffix("x")
            net = MLP(name, 0.5, 0.1, READOUTS[row.readout])
            case = f"{name}, {net.readouts} readouts"
            check(case, row.mean, row.std, net, row.alpha, 200, "gamp_rie", runs=4, refit=False)
    for name in ("relu", "h2", "h23"):
        theirs = pandas.read_csv(folder / "gamp" / f"binaryW_d150_{name}.csv", header=None)[9]
        net = MLP(name, 0.5, NOISE[name], weights="rademacher")
        check(f"{name}, ±1 weights", theirs.mean(), theirs.std(), net, 2, 150, "gamp_rie", runs=4, refit=False)
    row = row_at(folder / "gamp" / "AMP_200_0.5_0.25.csv", 0.5)
    check("h2, noise 0.125", row.AMP_mean, row.AMP_std, MLP("h2", 0.5, 0.125), 0.5, 200, "gamp_rie", runs=4)


def samplers(folder, everything):
    shallow, short = folder / "shallow", {"runs": 2, "steps": 60, "chains": 1}
    for name, alpha in [("relu", 0.5), ("h23", 0.5)] if everything else []:
        row, net = row_at(shallow / f"hmc_{name}_ones.csv", alpha), MLP(name, 0.5, NOISE[name])
        check(name, row.unfo_mean, row.unfo_std, net, alpha, 150, runs=1, steps=80, chains=1)
    chains = pandas.read_csv(folder / "deep" / "result4_hmc.csv").set_index(["L", "alpha"]).drop(columns="d")
    for depth in (1, 2, 3) if everything else (2,):
        net = MLP(mf.Activation("tanh2").nonlinear_part().normalized(), [1] * depth, 0.1)
        theirs = chains.loc[depth, 3.0 * depth]
        settings = {**short, "runs": len(theirs), "steps": 120} if depth == 1 else short
        check(f"depth {depth}", theirs.mean(), theirs.std(), net, 3 * depth, 50, start="teacher", **settings)
    row, net = row_at(shallow / "metropolis_h23_radW.csv", 2.0), MLP("h23", 0.5, 1.25, weights="rademacher")
    check("h23", row.mean_mmse, row.std_mmse, net, 2, 150, "metropolis", "teacher", **short)
    if everything:
        row = row_at(shallow / "hmc_relu_ones.csv", 6.0)
        net = MLP("relu", 0.5, 0.1)
        check("relu, published at d = 150", row.info_mean, row.info_std, net, 6, 100, "hmc", "teacher", 1, 80, chains=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parent.parent.parent / "shared" / "published")
    parser.add_argument("--all", action="store_true")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"the folder of published data, {arguments.data}, is absent")
    gamp(arguments.data, arguments.all)
    samplers(arguments.data, arguments.all)
