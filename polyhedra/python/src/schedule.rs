//! Dataflow, the scheduler and schedule trees.

use conure_polyhedra::schedule::{Band, LoopStyle, Node, Schedule};
use conure_polyhedra::scheduler::{self, Fusion, Options, Problem};
use conure_polyhedra::{Error, Name, UnionMap, UnionPwAff, UnionSet, flow};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{Argument, Fixed, FromPython, Record, ToPython};
use crate::run::answer;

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

const STYLES: [(&str, LoopStyle); 4] = [
    ("default", LoopStyle::Default),
    ("atomic", LoopStyle::Atomic),
    ("separate", LoopStyle::Separate),
    ("unroll", LoopStyle::Unroll),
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

/// For each access in `sinks`, the sources whose value it may see when the instances run at the times in `schedule`.
///
/// The accesses go from instance to element. A `must` source hides the earlier ones, and a `may` source does not.
#[pyfunction]
#[pyo3(signature = (sinks, *, schedule, must = Argument::default(), may = Argument::default()))]
pub fn compute_flow(
    py: Python,
    sinks: Argument<UnionMap>,
    schedule: Argument<UnionMap>,
    must: Argument<UnionMap>,
    may: Argument<UnionMap>,
) -> PyResult<Py<PyAny>> {
    answer(py, || {
        let found = flow::compute(&sinks.0, &must.0, &may.0, &schedule.0)?;
        Ok(Record("Flow", (found.must, found.may, found.no_source)))
    })
}

/// A tree that runs the source of each `validity` pair before its sink, and `proximity` pairs close together.
///
/// A loop is marked coincident if no `coincidence` pair spans two of its iterations. Both default to `validity`.
#[pyfunction]
#[pyo3(signature = (domain, validity, *, proximity = None, coincidence = None, fusion = Argument::default()))]
pub fn compute_schedule(
    py: Python,
    domain: Argument<UnionSet>,
    validity: Argument<UnionMap>,
    proximity: Option<Argument<UnionMap>>,
    coincidence: Option<Argument<UnionMap>>,
    fusion: Argument<Fusion>,
) -> PyResult<Py<PyAny>> {
    let [proximity, coincidence] =
        [proximity, coincidence].map(|pairs| pairs.map_or_else(|| validity.0.clone(), |pairs| pairs.0));
    let mut options = Options::default();
    options.fusion = fusion.0;
    answer(py, || {
        scheduler::compute(&Problem { domain: domain.0, validity: validity.0, proximity, coincidence }, &options)
    })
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
            _ => unreachable!("the module is built with the library, and knows each of its nodes"),
        };
        Record("Node", (kind.to_owned(), content, children, Fixed(path))).to_python(py)
    }
}
