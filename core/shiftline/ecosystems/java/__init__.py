"""Java, Kotlin and Scala, with Maven or Gradle."""

from shiftline.ecosystems.java.risks import RISKS
from shiftline.ecosystems.protocol import (
    Code,
    Discovery,
    Downloads,
    Ecosystem,
    FileNames,
    Migrations,
    Packages,
    Runtime,
    Suites,
    lazy,
)

_BUILD_FILES = ("pom.xml", "*.gradle", "*.gradle.kts")
_RUNS_GRADLE_TESTS = r"(?s)^(?=.*gradle).*\b(\w*[tT]est|check|build)\b(?!-)"
_GRADLE_VERSION = r"""(?:Version\.of\(|jvmToolchain\(|JavaVersion\.VERSION_|Compatibility = ['"]?)(?:1[._])?(\d+)"""
_GRADLE_REPORTS = "find . -path '*/test-results/*' -name 'TEST-*.xml' -exec grep -h -m1 '<testsuite ' {} +"

ECOSYSTEM = Ecosystem(
    "java",
    files=FileNames(
        manifests=_BUILD_FILES,
        locks=("*gradle.lockfile",),
        install_settings=(
            "**/.mvn/*",
            "gradle.properties",
            "**/gradle/*.versions.toml",
            "**/gradle/wrapper/gradle-wrapper.properties",
        ),
        dependencies=("*.jar",),
        check_settings=_BUILD_FILES,
        schemas=("**/db/migration/", "**/db/changelog/"),
        migrations=r"(?i:db/changelog/.+\.(sql|cql|xml|ya?ml|json|java|kt))|V\d[\d._]*__[^/]+\.sql",
    ),
    discovery=Discovery(
        marker=r"pom\.xml|(build|settings)\.gradle(\.kts)?",
        plan=lazy(__name__, "proposal.plan"),
        covers=lambda files, folder, below: True,
        # The wrappers are shell scripts, but they only start the real tool.
        follow=lambda files, call: [] if call.program in ("gradlew", "mvnw") else None,
        actions={
            "gradle/gradle-build-action": "./gradlew {arguments}",
            "eskatos/gradle-command-action": "./gradlew {arguments}",
        },
        tools=("mvn", "mvnw", "gradle", "gradlew"),
    ),
    packages=Packages(
        runtime="java",
        only_install="mvnw?|gradlew?",
        folders=("target",),
        downloads=Downloads(
            home_files=(".m2/settings.xml",),
            secret_files=r"\.mvn/settings\.xml",
            offline='export MAVEN_ARGS="--offline $MAVEN_ARGS"',
        ),
        failures={"wrong toolchain": r"release version \d+ not supported"},
    ),
    suites=Suites(
        summaries={
            "maven": r"Tests run: (?P<ran>\d+), Failures: \d+, Errors: \d+, Skipped: (?P<skipped>\d+)$",
            "gradle": r'<testsuite [^>]*?\btests="(?P<ran>\d+)"(?:[^>]*?\bskipped="(?P<skipped>\d+)")?',
        },
        none_ran="No tests to run|Tests are skipped|:test NO-SOURCE",
        print_summaries={_RUNS_GRADLE_TESTS: _GRADLE_REPORTS},
    ),
    code=Code(
        suffixes=(".java", ".kt", ".scala"),
        test_mark=r"@Test\b",
        skips=r"@(Disabled|Ignore)\b",
        silences_line="@SuppressWarnings",
        migrators=("flyway", "liquibase"),
    ),
    runtime=Runtime(
        "java",
        "openjdk",
        usual="21",
        series=1,
        beside=("maven",),
        programs=("javac", "mvn"),
        print_version="-version",
        env={"JAVA_HOME": "{prefix}/lib/jvm"},
        version_files=(".java-version",),
        aliases=("eclipse-temurin",),
        # A vendor's name, and the `1.` of Java 1.8.
        before_version=r"(?:[a-z][a-z0-9]*-)*(?:1\.)?",
        actions={"actions/setup-java": "java-version"},
        ranges={
            "pom.xml": r"<(?:java\.version|maven\.compiler\.(?:release|source)|release)>\s*(?:1\.)?(\d+)",
            **dict.fromkeys(("build.gradle", "build.gradle.kts"), _GRADLE_VERSION),
        },
        names_a_minimum=True,
    ),
    risks=RISKS,
    migrations=Migrations(
        ledgers="flyway_schema_history|databasechangelog(lock)?",
        in_order=r"V\d[\d._]*__.*",
    ),
)
