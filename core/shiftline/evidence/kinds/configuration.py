"""Which files set up CI, deployment, infrastructure or the tools that work on the product."""

import posixpath
import re
from functools import lru_cache

from shiftline.config.globs import matcher
from shiftline.context.instructions import INSTRUCTION_FILES
from shiftline.ecosystems import every
from shiftline.evidence.kinds.file_roles import FileRoles

CI_FILES = (
    "/.github/workflows/", "/.github/actions/", "/.gitea/workflows/", "/.forgejo/workflows/", ".gitlab-ci.yml",
    "/.gitlab/", "/.circleci/", "/.buildkite/", "/.woodpecker*", "/.ci/", "Jenkinsfile*", ".travis.yml", ".drone.yml",
    "azure-pipelines*.yml", "bitbucket-pipelines.yml", "*appveyor.yml", ".cirrus.yml",
)  # fmt: skip
_DEPLOYMENT = (
    "Dockerfile", "Dockerfile[.-]*", "*.[Dd]ockerfile", "Containerfile*", "*compose.y*ml", "*compose[.-]*.y*ml",
    "docker-bake.*", "*entrypoint*.sh", "Procfile*", "Caddyfile*", "Vagrantfile", "Capfile", "Aptfile", "Tiltfile",
    "Earthfile", "*.tf", "*.tf.json", "*.tfvars", "*.hcl", "*.nomad", "*.bicep", "*.nix", "Pulumi*.yaml", "cdk.json",
    "Chart.yaml", "kustomization.y*ml", "helmfile*.yaml", "skaffold.yaml", "serverless.y*ml", "samconfig.toml",
    "cloudbuild*.y*ml", "buildspec*.y*ml", "appspec.y*ml", "fly*.toml", "netlify.toml", "vercel.json", "wrangler.*",
    "render.yaml", "railway.*", "heroku.yml", "firebase.json", "nixpacks.toml", "/app.json", "/app.y*ml", "CNAME",
    "_headers", "_redirects", "*.conf", "*.conf.*", "*.service", "*.timer", "*.socket", "crontab*", "*.cron",
    "logrotate*", "uwsgi*.ini", "haproxy.cfg", "ansible.cfg", "[Ww]eb.config", "**/config/deploy*", "**/config/puma*",
    "**/config/environments/", "**/config/database.yml*", "**/config/credentials*", "*.env", "renovate.json*",
    "CODEOWNERS", "mkdocs.y*ml", "deploy*.sh", "/*.toml", "/*.y*ml", "/*.ini", "/*.cfg", "/*.config.*",
)  # fmt: skip
_AGENTS = (*INSTRUCTION_FILES, "SKILL.md", "*.mdc", "*.instructions.md", "*.prompt.md", "*.agent.md")
_ALWAYS = matcher((*CI_FILES, *_AGENTS))
_BY_NAME = matcher((
    *_DEPLOYMENT, *every(lambda ecosystem: (*ecosystem.files.check_settings, *ecosystem.files.install_settings)),
))  # fmt: skip
_FOLDERS = (
    "deploy", "deployment", "deployments", "infra", "infrastructure", "ops", "devops", "ci", "docker", "k8s",
    "kubernetes", "helm", "charts", "terraform", "ansible", "playbooks", "provisioning", "cloudformation", "cdk",
    "nginx", "systemd", "hatchbox", "debian", "packaging",
)  # fmt: skip
# Further down, a folder of such a name may well hold the product's own code.
_AT_THE_ROOT = matcher(f"/{name}/" for name in _FOLDERS)
_ANYWHERE = matcher(f"**/{name}/**/*.{suffix}" for name in _FOLDERS for suffix in ("yml", "yaml", "sh", "j2", "tpl"))
_HIDDEN = re.compile(r"(^|/)\.(?!(gitkeep|keep|gitignore)$|changeset/[^/]+\.md$)")
_FOR_PEOPLE = matcher(["/.github/*.md", "/.github/*_TEMPLATE/*.md"])


def is_configuration(path: str, roles: FileRoles) -> bool:
    """Whether the file is of the kind `config`. Hidden files and folders count, since tools keep settings there."""
    if _ALWAYS.match_file(path) or path in roles.instructions:
        return True
    if roles.is_test(path) or _FOR_PEOPLE.match_file(path):
        return False
    inside = path.removeprefix(f"{roles.mirror.product.folder}/")
    if _HIDDEN.search(inside):
        return True
    if roles.is_prose(path):
        return False
    return _has_a_lock_file(path, roles) or any(
        names.match_file(one) for names in (_BY_NAME, _AT_THE_ROOT, _ANYWHERE) for one in (path, inside)
    )


def _has_a_lock_file(path: str, roles: FileRoles) -> bool:
    """True for the manifest of an unknown language, whose lock file is named after it."""
    stem = posixpath.splitext(path)[0]
    locks = {f"{stem}.lock", f"{path}.lock", f"{stem}.lock.json", f"{stem}-lock.json"}
    return not locks.isdisjoint(_lock_files(roles))


@lru_cache(maxsize=1)
def _lock_files(roles: FileRoles) -> frozenset[str]:
    return frozenset(path for path in roles.mirror.listing(roles.base) if "lock" in path)
