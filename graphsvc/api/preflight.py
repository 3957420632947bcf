"""GraphQL queries that a running agent calls for warnings. They read the in-memory snapshot, not Neo4j."""

from typing import Annotated

import strawberry

from graphsvc.api.context import Info
from graphsvc.api.fields import describe_argument, describe_field, describe_resolver
from graphsvc.domain.display import DEFAULT_BUDGET_TOKENS
from graphsvc.domain.warnings import AgentContext, AgentWarning, WarningKind

strawberry.enum(WarningKind, description="What a warning is about.")


@strawberry.type(name="Warning", description="Something that an agent should know before it runs a command.")
class PreflightWarning:
    kind: WarningKind = describe_field("What it is about.")
    message: str = describe_field("A short statement of fact, with its counts.")
    fix: str | None = describe_field("What was seen to work instead.")

    @classmethod
    def from_model(cls, warnings: AgentWarning) -> "PreflightWarning":
        return cls(kind=warnings.kind, message=warnings.message, fix=warnings.fix)


ProjectName = Annotated[str | None, describe_argument("A project's name; an unknown one is not an error.")]
Cwd = Annotated[str | None, describe_argument("The working folder, from which the project is found if none is named.")]
SessionId = Annotated[str | None, describe_argument("The agent's session. Within one, nothing is said twice.")]
Machine = Annotated[
    str | None, describe_argument("The `machine-id` of the asking home. Without it, any machine's pitfalls apply.")
]


@strawberry.type
class PreflightQueries:
    @describe_resolver("What to know before running a command. Empty when there is nothing worth saying.")
    def preflight(
        self,
        info: Info,
        project: ProjectName = None,
        cwd: Cwd = None,
        command: Annotated[
            str | None, describe_argument("The shell line. With a session, it is taken to be run.")
        ] = None,
        session_id: SessionId = None,
        machine: Machine = None,
        paths: Annotated[list[str] | None, describe_argument("Files that are about to be edited.")] = None,
    ) -> list[PreflightWarning]:
        service, context = info.context.tenant.preflight, AgentContext(project, cwd, session_id, machine)
        warnings = (service.record_edit(context, paths) if paths else []) + service.check_command(
            context, command or ""
        )
        return list(map(PreflightWarning.from_model, warnings))

    @describe_resolver("The few things that matter here, for the start of a session or for one prompt.")
    def briefing(
        self,
        info: Info,
        project: ProjectName = None,
        cwd: Cwd = None,
        prompt: Annotated[str | None, describe_argument("The request; leave it out at the start of a session.")] = None,
        session_id: SessionId = None,
        machine: Machine = None,
        budget: Annotated[
            int | None, describe_argument("The most tokens, at 3 characters each.")
        ] = DEFAULT_BUDGET_TOKENS,
    ) -> list[PreflightWarning]:
        context = AgentContext(project, cwd, session_id, machine)
        warnings = info.context.tenant.preflight.build_briefing(
            context, prompt, DEFAULT_BUDGET_TOKENS if budget is None else budget
        )
        return list(map(PreflightWarning.from_model, warnings))

    @describe_resolver("What fixed the same error of any tool in earlier sessions, or that no fix is known.")
    def known_fix(
        self,
        info: Info,
        output: Annotated[str, describe_argument("The output of the failed call.")],
        command: Annotated[str, describe_argument("The shell line that failed or, with `tool`, its input path.")] = "",
        tool: Annotated[str | None, describe_argument("The name of the tool, if it is not a shell.")] = None,
        project: ProjectName = None,
        cwd: Cwd = None,
        session_id: SessionId = None,
        machine: Machine = None,
    ) -> list[PreflightWarning]:
        service, context = info.context.tenant.preflight, AgentContext(project, cwd, session_id, machine)
        if tool or not command:
            warnings = service.find_tool_fix(context, tool or "", command, output)
        else:
            warnings = service.record_result(context, command, output, True)
        return list(map(PreflightWarning.from_model, warnings))
