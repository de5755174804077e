//! A survey, compiled.

use std::{
    collections::BTreeMap,
    time::{Instant, SystemTime},
};

use lateen_api::{Kind, Resource, ResourceId};
use lateen_compile::{Compiler, Cx, GRACE, Settings, key_wants};
use lateen_survey::Survey;

use crate::{
    DataPlane, Error, Explanation, Question, journey,
    world::{self, World},
};

/// Stands for keys that a control plane would fetch. Nothing is fetched here.
pub(crate) const UNFETCHED_KEYS: &str = r#"{"keys":[]}"#;

pub struct Mesh {
    compiler: Compiler,
    resources: Vec<Resource>,
    world: World,
}

impl Mesh {
    /// `data_plane` is that of the workloads that name none.
    pub fn new(survey: Survey, data_plane: DataPlane) -> Self {
        let resources = world::deployed(&survey);
        let presumes_secrets = !survey.has_cluster() || !survey.knows(Kind::Secret);
        let settings = Settings { presumes_secrets, ..Settings::default() };
        let mut compiler = Compiler::new(settings, resources.iter().cloned());
        let world = settle(&mut compiler, survey, &resources, data_plane);
        Self { compiler, resources, world }
    }

    /// `now` is when tokens must be valid.
    pub fn explain(&mut self, question: &Question, now: SystemTime) -> Result<Explanation, Error> {
        self.read(|cx, world| journey::explain(cx, world, question, now))
    }

    pub(crate) fn read<T>(&mut self, work: impl FnOnce(&Cx, &World) -> T) -> T {
        self.compiler.engine().read(|cx| work(cx, &self.world))
    }

    /// Only what the difference bears on is compiled again. Gives back the world as it was.
    pub(crate) fn change_to(&mut self, survey: Survey) -> World {
        let resources = world::deployed(&survey);
        let mut old: BTreeMap<ResourceId, _> = self.resources.iter().map(|it| (it.id(), it)).collect();
        let put = resources.iter().filter(|it| old.remove(&it.id()) != Some(it)).map(|it| (it.id(), Some(it.clone())));
        let mut changes: Vec<_> = put.collect();
        changes.extend(old.into_keys().map(|id| (id, None)));
        let now = Instant::now();
        self.compiler.apply(changes, now);
        self.compiler.apply(Vec::new(), now + GRACE);
        let world = settle(&mut self.compiler, survey, &resources, self.world.data_plane);
        self.resources = resources;
        std::mem::replace(&mut self.world, world)
    }
}

fn settle(compiler: &mut Compiler, survey: Survey, resources: &[Resource], data_plane: DataPlane) -> World {
    for want in compiler.engine().read(|cx| cx.get(key_wants, &())).iter() {
        compiler.set_keys(want, Some(UNFETCHED_KEYS.into()));
    }
    World::new(survey, resources, data_plane)
}
