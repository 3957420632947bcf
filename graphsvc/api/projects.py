"""GraphQL type, query and mutation for projects."""

from typing import Annotated

import strawberry

from graphsvc.api.context import Info, run_in_thread
from graphsvc.api.fields import describe_argument, describe_field, describe_resolver
from graphsvc.domain import projects
from graphsvc.domain.access import Role
from graphsvc.recurrence.models import ProjectRecord


@strawberry.type(description="A repository, with all of its work trees.")
class Project:
    name: str = describe_field("What `project` arguments take.")
    sessions: int = describe_field("How many root sessions it has.")
    aliases: list[str] = describe_field("The projects that were merged into it.")

    @describe_resolver("The folders that it has been worked on in, most recent first.")
    def checkouts(self, info: Info) -> list[str]:
        all_projects = info.context.tenant.snapshot.project_index.projects
        return next((list(project.checkouts) for project in all_projects if project.name == self.name), [])

    @classmethod
    def from_model(cls, project: projects.Project | ProjectRecord) -> "Project":
        return cls(name=project.name, sessions=project.sessions, aliases=list(project.aliases))


@strawberry.type
class ProjectQueries:
    @describe_resolver("Most sessions first.")
    def projects(self, info: Info) -> list[Project]:
        projects = info.context.tenant.snapshot.project_index.projects
        return list(map(Project.from_model, projects))

    @describe_resolver("Whether `name` is a project's current or former name, or has rules, skills or candidates.")
    async def is_known_project(
        self, info: Info, name: Annotated[str, describe_argument("As a `project` argument takes it.")]
    ) -> bool:
        return await run_in_thread(info.context.tenant.is_known_project, name)


@strawberry.type
class ProjectMutations:
    @describe_resolver("Makes one project part of another, for later imports too. For a reviewer.")
    async def merge_projects(
        self,
        info: Info,
        source: Annotated[str, describe_argument("The project that goes.")],
        target: Annotated[str, describe_argument("The project that stays.")],
    ) -> Project:
        info.context.caller.require_role(Role.REVIEWER, "merge projects")
        tenant = info.context.tenant
        name = await run_in_thread(tenant.merge_projects, source, target)
        merged = next(project for project in tenant.snapshot.project_index.projects if project.name == name)
        return Project.from_model(merged)
