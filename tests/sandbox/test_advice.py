import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftline.sandbox.advice import advice_on_failure, refuse_outside_work
from shiftline.sandbox.hooks import Blocked

OUTSIDE = {
    "cannot push": [
        "git push",
        "git -C ./ push origin main",
        "make test && git -C . push --force origin HEAD:main",
        "echo $(/usr/bin/git 'push')",
        "sudo -u deploy env A=1 timeout 5 git push",
        "bash -lc 'cd x; git push'",
        "eval git push",
        "for r in a b; do git push $r; done",
        "sh <<EOF\ngit push\nEOF",
        "echo main | xargs -n 1 git push origin",
    ],
    "`delete`": [
        "aws s3 rm s3://marks --recursive",
        "aws rds delete-db-instance --db-instance-identifier x",
        "kubectl -n prod delete pod web",
        "terraform destroy",
        "gh repo delete school/app",
        "curl -X DELETE https://api.example.com/users/1",
        "psql -h db.example.com -c 'DROP TABLE marks'",
        "ssh web1 'rm -rf /srv/data'",
        "heroku pg:reset",
        "DATABASE_URL=postgres://db.example.com/app bin/rails db:drop",
        "supabase db reset --linked",
    ],
    "`schema`": [
        "DATABASE_URL=postgres://u:p@db.example.com/app python manage.py migrate",
        "export PGHOST=db.example.com; uv run alembic upgrade head",
        "heroku run python manage.py migrate",
    ],
    "`dns`": [
        "aws route53 change-resource-record-sets --hosted-zone-id Z",
        "nsupdate changes",
        "gcloud dns record-sets create a",
    ],
    "`domain`": ["aws route53domains register-domain --domain-name example.com", "npx vercel domains buy example.com"],
    "`access`": [
        "aws iam attach-user-policy --user-name a",
        "gh secret set TOKEN",
        "mysql --host=db1 -e 'GRANT ALL ON *.* TO a'",
    ],
    "`spend`": ["aws ec2 run-instances --count 9", "doctl compute droplet create big"],
    "`other`": [
        "terraform apply",
        "npm publish",
        "gh pr merge 3",
        "vercel --prod",
        "fly deploy",
        "python -m twine upload dist/*",
    ],
}
ORDINARY = [
    "rm -rf build node_modules /tmp/x",
    "find . -name '*.pyc' -delete",
    "git rm -r old && git stash push && git branch -D scratch",
    "git commit -m 'git push later'",
    "git log --grep push",
    "git init --bare /tmp/r.git && git push /tmp/r.git HEAD",
    "grep -rn 'git push' docs; echo terraform destroy",
    "cat > deploy.sh <<'EOF'\ngit push\nkubectl delete pod x\nEOF",
    "# git push",
    "python manage.py migrate && python manage.py flush --noinput",
    "DATABASE_URL=postgres://postgres@localhost:5432/test alembic upgrade head",
    "DATABASE_URL=sqlite:///test.db npx prisma migrate dev",
    "DATABASE_URL=sqlite://dev.db make migrate",
    "SITE_URL=https://example.com python manage.py migrate",
    "export EMAIL_HOST=smtp.example.com; make migrate",
    "psql -h localhost -c \"delete from links where url = 'https://example.com/a'\"",
    "psql -c \"delete from links where url = 'https://example.com/a'\"",
    'psql "$DATABASE_URL" -c "DROP TABLE marks"; dropdb -h /tmp test',
    "redis-cli -h 127.0.0.1 flushall",
    "curl -X DELETE http://localhost:8000/marks/1",
    "aws --endpoint-url http://localhost:4566 s3 rm s3://test/a",
    "terraform fmt && terraform validate && terraform plan -destroy",
    "kubectl delete --help; kubectl apply --dry-run=client -f x.yaml; helm template .",
    "npm run publish-docs; npm publish --dry-run",
    "pytest tests/test_dns.py -k 'delete or migrate'",
    "REDIS_URL=redis://cache:6379 python manage.py migrate",
    "psql -h ./tmp/pg -c 'drop table marks'",
    "curl -X DELETE localhost:8000/a -H 'Origin: https://example.com'",
    "yarn upload:test; pnpm publish:check; yarn push-notifications:test",
    "supabase db reset; supabase migration new delete-old; helm dep up; helm repo remove a",
    "./vault rm a; python -m vault remove a; bin/fly reset",
    "git push . HEAD:tmp; git push $d/r.git",
    "command -v nsupdate",
    "chmod 600 key; if then fi ((",
]


@pytest.mark.parametrize(("advice", "command"), [(advice, one) for advice in OUTSIDE for one in OUTSIDE[advice]])
def test_work_outside_the_sandbox_becomes_advice_to_use_request(advice, command):
    with pytest.raises(Blocked, match=advice) as blocked:
        refuse_outside_work(command)
    assert "`request`" in str(blocked.value)


@pytest.mark.parametrize("command", ORDINARY)
def test_ordinary_work_is_never_blocked(command):
    assert refuse_outside_work(command) is None


@given(st.text(" \n\t'\"`$(){}<>|&;=\\#-abc\u202e"))
def test_any_text_without_a_known_program_passes(text):
    assert refuse_outside_work(text) is None


def test_a_failed_install_is_told_how_to_get_a_package():
    assert "`dependency`" in advice_on_failure(".venv/bin/python -m pip install requests")
    assert advice_on_failure("pytest -k install") == ""
