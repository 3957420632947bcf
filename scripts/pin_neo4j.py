"""Regenerates jars.txt, the checksums and Maven coordinates of the managed Neo4j's jars.

Needs Maven. Usage: uv run scripts/pin_neo4j.py
"""

import hashlib
import re
import subprocess
import tempfile
from pathlib import Path

SERVER_VERSION = "2026.10.2"
BROWSER_VERSION = "5.24.0"
JAR_LIST_FILE = Path(__file__).parent.parent / "graphsvc" / "neo4j_server" / "jars.txt"

POM = f"""
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>graphsvc</groupId><artifactId>pins</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{SERVER_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.neo4j.client</groupId><artifactId>neo4j-browser</artifactId><version>{BROWSER_VERSION}</version>
    </dependency>
  </dependencies>
</project>
"""

MAVEN_JAR_LINE = re.compile(
    r"^\s*(?P<group>[^:\s]+):(?P<artifact>[^:]+):jar(?P<classifier>:[^:]+)?:(?P<version>[^:]+)"
    r":(?:compile|runtime):(?P<file>.+?\.jar)",
    re.MULTILINE,
)


def list_maven_dependencies(directory: Path) -> str:
    """Resolve `POM` in the scratch `directory`, and return the output of `dependency:list`."""
    (directory / "pom.xml").write_text(POM)
    options = ["-DincludeScope=runtime", "-DoutputAbsoluteArtifactFilename=true", "-DoutputFile=listed.txt"]
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:list"
    subprocess.run(["mvn", "--batch-mode", "--quiet", "--strict-checksums", goal, *options], cwd=directory, check=True)
    return (directory / "listed.txt").read_text()


def format_jar_line(jar: re.Match[str]) -> str:
    checksum = hashlib.sha256(Path(jar["file"]).read_bytes()).hexdigest()
    return f"{checksum} {jar['group']}:{jar['artifact']}:{jar['version']}{jar['classifier'] or ''}\n"


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        lines = [format_jar_line(jar) for jar in MAVEN_JAR_LINE.finditer(list_maven_dependencies(Path(directory)))]
    JAR_LIST_FILE.write_text("".join(lines))
    print(f"Pinned {len(lines)} jars in {JAR_LIST_FILE}")


if __name__ == "__main__":
    main()
