//! Dataflow, the scheduler and schedule trees.

use conure_polyhedra::flow::Accesses;
use conure_polyhedra::schedule::{Band, LoopStyle, Node, Schedule};
use conure_polyhedra::scheduler::{self, Algorithm, Fusion, FusionFilter, Options, Problem};
use conure_polyhedra::{Error, Name, Set, UnionMap, UnionPwAff, UnionSet};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{Argument, Fixed, FromPython, Record, ToPython};
use crate::run::{answer, call_back};

class! {
    /// Statement instances and their order, as a tree in isl's YAML. Each edit returns a new tree.
    ///
    /// A node is addressed by its path: which child to take at each step from the root.
    PySchedule(Schedule) as "Schedule"
}

type Path = Vec<usize>;

/// A choice that is made by a word.
fn chosen<T: Copy>(object: &Bound<PyAny>, choices: &[(&str, T)]) -> PyResult<T> {
    let word: &str = object.extract()?;
    choices.iter().find(|(known, _)| *known == word).map(|&(_, choice)| choice).ok_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|&(known, _)| known).collect();
        PyValueError::new_err(format!("expected one of {words:?}, found {word:?}"))
    })
}

const STYLES: [(&str, LoopStyle); 5] = [
    ("default", LoopStyle::Default),
    ("atomic", LoopStyle::Atomic),
    ("separate", LoopStyle::Separate),
    ("unroll", LoopStyle::Unroll),
    ("unroll_isolated", LoopStyle::UnrollIsolated),
];

impl FromPython for LoopStyle {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        chosen(object, &STYLES)
    }
}

impl FromPython for Fusion {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        let choices =
            [("clustered", Fusion::Clustered), ("distribute", Fusion::Distribute), ("maximal", Fusion::Maximal)];
        chosen(object, &choices)
    }
}

impl FromPython for Algorithm {
    fn from_python(object: &Bound<PyAny>) -> PyResult<Self> {
        let choices = [
            ("bands", Algorithm::Bands),
            ("outer_coincidence", Algorithm::OuterCoincidence),
            ("feautrier", Algorithm::Feautrier),
        ];
        chosen(object, &choices)
    }
}

/// For each access in `sinks`, the sources whose value it may see when the instances run in the order of `schedule`.
///
/// The accesses go from instance to element. A `must` source hides the earlier ones, a `may` source does not, and
/// `kills` hide them without being sources. With `by_element`, each dependence is `source -> [sink -> element]`.
#[pyfunction]
#[pyo3(signature = (
    sinks, *, schedule, must = Argument::default(), may = Argument::default(), kills = Argument::default(),
    by_element = false,
))]
pub fn compute_flow(
    py: Python,
    sinks: Argument<UnionMap>,
    schedule: Argument<UnionMap>,
    must: Argument<UnionMap>,
    may: Argument<UnionMap>,
    kills: Argument<UnionMap>,
    by_element: bool,
) -> PyResult<Py<PyAny>> {
    let accesses = Accesses { sinks: sinks.0, must: must.0, may: may.0, kills: kills.0 };
    answer(py, || {
        let found = if by_element { accesses.by_element(&schedule.0)? } else { accesses.compute(&schedule.0)? };
        Ok(Record("Flow", (found.must, found.may, found.no_source)))
    })
}

/// A tree that runs the source of each `validity` pair before its sink, and `proximity` pairs close together.
///
/// A loop is marked coincident if no `coincidence` pair spans two of its iterations. Both default to `validity`.
/// A band may reverse a pair of `conditional_validity` if the `condition` pairs next to it stay within one iteration.
/// `may_fuse` is asked about each two clusters of statements, and `context` holds the parameter values that matter.
#[pyfunction]
#[pyo3(signature = (
    domain, validity, *, proximity = None, coincidence = None, context = None,
    conditional_validity = Argument::default(), condition = Argument::default(),
    algorithm = Argument::default(), fusion = Argument::default(), may_fuse = None,
))]
#[expect(clippy::too_many_arguments, reason = "they are keywords")]
pub fn compute_schedule(
    py: Python,
    domain: Argument<UnionSet>,
    validity: Argument<UnionMap>,
    proximity: Option<Argument<UnionMap>>,
    coincidence: Option<Argument<UnionMap>>,
    context: Option<Argument<Set>>,
    conditional_validity: Argument<UnionMap>,
    condition: Argument<UnionMap>,
    algorithm: Argument<Algorithm>,
    fusion: Argument<Fusion>,
    may_fuse: Option<Py<PyAny>>,
) -> PyResult<Py<PyAny>> {
    let [proximity, coincidence] =
        [proximity, coincidence].map(|pairs| pairs.map_or_else(|| validity.0.clone(), |pairs| pairs.0));
    let problem = Problem { domain: domain.0, validity: validity.0, proximity, coincidence };
    let mut options = Options::default();
    (options.algorithm, options.fusion, options.context) = (algorithm.0, fusion.0, context.map(|context| context.0));
    (options.conditional_validity, options.condition) = (conditional_validity.0, condition.0);
    options.fusion_filter = may_fuse.map(|hook| {
        FusionFilter::new(move |first, second| call_back(&hook, vec![first.clone(), second.clone()]) == Ok(true))
    });
    answer(py, || scheduler::compute(&problem, &options))
}

fn edited(tree: &Schedule, edit: impl FnOnce(&mut Schedule) -> Result<(), Error>) -> Result<Schedule, Error> {
    let mut tree = tree.clone();
    edit(&mut tree).map(|()| tree)
}

fn set_style(tree: &mut Schedule, path: &[usize], member: usize, style: LoopStyle) -> Result<(), Error> {
    match tree.node_mut(path)? {
        Node::Band(band, _) if member < band.members.len() => band.members[member].style = style,
        _ => return Err(Error::Invalid(format!("the node at {path:?} is no band with a member {member}"))),
    }
    Ok(())
}

methods! { PySchedule as tree:
    /// The instances.
    #[getter] domain() => tree.domain.clone();
    /// The root, and through it every node.
    #[getter] root() => Placed(tree.root.clone(), Path::new());
    /// The node at `path`.
    node(path: Path) => Placed(tree.node(&path)?.clone(), path);
    /// The paths of the bands that have none above them.
    outermost_bands() => tree.outermost_bands().into_iter().map(Fixed).collect::<Vec<_>>();
    /// The time of each instance.
    to_map();
    /// The values of the members above the node at `path`, for each instance that reaches it.
    prefix(path: Path);
    /// The tree with the band at `path` tiled. With `isolate`, the full tiles get loops of their own.
    #[pyo3(signature = (sizes, path = Argument::default(), *, isolate = Argument::default()))]
    tile(sizes: Vec<u32>, path: Path, isolate: bool) => {
        edited(tree, |tree| if isolate { tree.tile_and_isolate(&path, &sizes) } else { tree.tile(&path, &sizes) })?
    };
    /// The tree with the band at `path` cut in two, after `count` members.
    #[pyo3(signature = (count, path = Argument::default()))]
    split(count: usize, path: Path) => edited(tree, |tree| tree.split(&path, count))?;
    /// The tree with the members of the band at `path` in a new order.
    #[pyo3(signature = (order, path = Argument::default()))]
    permute(order: Vec<usize>, path: Path) => edited(tree, |tree| tree.permute(&path, &order))?;
    /// The tree with `offset` added to a member of the band at `path`.
    #[pyo3(signature = (member, offset, path = Argument::default()))]
    shift(member: usize, offset: UnionPwAff, path: Path) => edited(tree, |tree| tree.shift(&path, member, &offset))?;
    /// The tree with the bands below the sequence at `path` made one band above it.
    #[pyo3(signature = (path = Argument::default()))]
    fuse(path: Path) => edited(tree, |tree| tree.fuse(&path))?;
    /// The tree with the band at `path` moved into each branch below it.
    #[pyo3(signature = (path = Argument::default()))]
    distribute(path: Path) => edited(tree, |tree| tree.distribute(&path))?;
    /// The tree with each member of the band at `path` multiplied by a positive factor.
    #[pyo3(signature = (factors, path = Argument::default()))]
    scale(factors: Vec<u32>, path: Path) => edited(tree, |tree| tree.scale(&path, &factors))?;
    /// The tree with each member of the band at `path` divided by a positive number, rounding down.
    #[pyo3(signature = (divisors, path = Argument::default()))]
    scale_down(divisors: Vec<u32>, path: Path) => edited(tree, |tree| tree.scale_down(&path, &divisors))?;
    /// The tree with the band at `path` moved down to just above each leaf.
    #[pyo3(signature = (path = Argument::default()))]
    sink(path: Path) => edited(tree, |tree| tree.sink(&path))?;
    /// The tree with a band of these members above the node at `path`.
    #[pyo3(signature = (members, path = Argument::default()))]
    insert_band(members: Vec<UnionPwAff>, path: Path) => edited(tree, |tree| tree.insert_band(&path, members))?;
    /// The tree with a filter above the node at `path`.
    #[pyo3(signature = (filter, path = Argument::default()))]
    insert_filter(filter: UnionSet, path: Path) => edited(tree, |tree| tree.insert_filter(&path, filter))?;
    /// The tree with a promise about the parameters and the prefix above the node at `path`.
    #[pyo3(signature = (context, path = Argument::default()))]
    insert_context(context: Set, path: Path) => edited(tree, |tree| tree.insert_context(&path, context))?;
    /// The tree with a test of the parameters and the prefix above the node at `path`.
    #[pyo3(signature = (guard, path = Argument::default()))]
    insert_guard(guard: Set, path: Path) => edited(tree, |tree| tree.insert_guard(&path, guard))?;
    /// The tree with a sequence at `path`, which has a copy of the node there for each filter.
    #[pyo3(signature = (filters, path = Argument::default()))]
    insert_sequence(filters: Vec<UnionSet>, path: Path) => edited(tree, |tree| tree.insert_sequence(&path, &filters))?;
    /// The tree with a set node at `path`, which has a copy of the node there for each filter.
    #[pyo3(signature = (filters, path = Argument::default()))]
    insert_set(filters: Vec<UnionSet>, path: Path) => edited(tree, |tree| tree.insert_set(&path, &filters))?;
    /// The tree with the only child of the node at `path` in its place.
    #[pyo3(signature = (path = Argument::default()))]
    delete(path: Path) => edited(tree, |tree| tree.delete(&path))?;
    /// The tree in which, above `path`, the instances of each prefix are one instance of the statement `name`.
    #[pyo3(signature = (name, path = Argument::default()))]
    group(name: Name, path: Path) => edited(tree, |tree| tree.group(&path, name))?;
    /// The tree with a mark above the node at `path`.
    #[pyo3(signature = (name, path = Argument::default()))]
    mark(name: Name, path: Path) => edited(tree, |tree| tree.mark(&path, name))?;
    /// The tree with a new style for the loop of one member of the band at `path`.
    #[pyo3(signature = (member, style, path = Argument::default()))]
    with_style(member: usize, style: LoopStyle, path: Path) => {
        edited(tree, |tree| set_style(tree, &path, member, style))?
    };
    /// The tree with the instances that `extension` gives for each prefix run before the node at `path`.
    #[pyo3(signature = (extension, path = Argument::default()))]
    graft_before(extension: UnionMap, path: Path) => {
        edited(tree, |tree| tree.graft_before(&path, &extension, Node::Leaf))?
    };
    /// The same, with the instances run after the node.
    #[pyo3(signature = (extension, path = Argument::default()))]
    graft_after(extension: UnionMap, path: Path) => {
        edited(tree, |tree| tree.graft_after(&path, &extension, Node::Leaf))?
    };
}

#[pymethods]
impl PySchedule {
    /// The tree that orders nothing.
    #[staticmethod]
    fn from_domain(domain: Argument<UnionSet>) -> Self {
        Self(Schedule::from_domain(domain.0))
    }

    /// The tree that runs each instance at the time that `times` gives it.
    #[staticmethod]
    fn from_map(py: Python, times: Argument<UnionMap>) -> PyResult<Py<PyAny>> {
        answer(py, || Schedule::from_map(&times.0))
    }

    /// Whether both are written alike. `to_map` compares the orders.
    fn __eq__(&self, other: &Self) -> bool {
        self.0.to_string() == other.0.to_string()
    }
}

impl ToPython for Band {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        let members = self.members.into_iter().map(|member| {
            let (style, _) = STYLES.iter().find(|(_, style)| *style == member.style).expect("each style has a word");
            Record("Member", (member.value, member.coincident, style.to_string()))
        });
        Record("Band", (members.collect::<Vec<_>>(), self.permutable)).to_python(py)
    }
}

/// A node and its path.
struct Placed(Node, Path);

impl ToPython for Placed {
    fn to_python(self, py: Python) -> PyResult<Py<PyAny>> {
        let Placed(mut node, path) = self;
        let mut children = Vec::new();
        while let Some(child) = node.child_mut(children.len()) {
            children.push(Placed(std::mem::take(child), [&path[..], &[children.len()]].concat()));
        }
        let filters = |branches: Vec<conure_polyhedra::schedule::Branch>| {
            branches.into_iter().map(|branch| branch.filter).collect::<Vec<_>>().to_python(py)
        };
        let (kind, content) = match node {
            Node::Leaf => ("leaf", py.None()),
            Node::Band(band, _) => ("band", band.to_python(py)?),
            Node::Sequence(branches) => ("sequence", filters(branches)?),
            Node::Set(branches) => ("set", filters(branches)?),
            Node::Mark(name, _) => ("mark", name.to_python(py)?),
            Node::Context(set, _) => ("context", set.to_python(py)?),
            Node::Filter(set, _) => ("filter", set.to_python(py)?),
            Node::Extension(map, _) => ("extension", map.to_python(py)?),
            Node::Isolate(set, _) => ("isolate", set.to_python(py)?),
            Node::Guard(set, _) => ("guard", set.to_python(py)?),
            Node::Expansion(contraction, map, _) => ("expansion", (contraction, map).to_python(py)?),
            _ => unreachable!("the module is built with the library, and knows each of its nodes"),
        };
        Record("Node", (kind.to_owned(), content, children, Fixed(path))).to_python(py)
    }
}
