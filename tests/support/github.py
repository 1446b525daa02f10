"""GitHub on loopback: the Issues API, and a bare repository with a checkout of it."""

import json
import re

from support.repo import Repo
from support.web import FakeWeb


class FakeGitHub(FakeWeb):
    def __init__(self):
        super().__init__()
        self.issues, self.comments, self.private, self.has_issues, self.lose_answers = [], [], False, True, 0
        self.pages["*"] = self.api
        self.env = {
            "GITHUB_API_URL": self.url,
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_RUN_ID": "1",
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_TOKEN": "ghs_generatedtoken",
        }

    def api(self, request):
        assert request.headers["Authorization"] == "Bearer ghs_generatedtoken"
        path, sent = re.sub(r"^/repos/[^/]+/[^/]+", "", request.path), json.loads(request.body or "{}")
        if not path:
            return {"private": self.private, "size": 1}
        if request.method == "GET":
            return (
                self.comments
                if path.endswith("/comments")
                else [issue for issue in self.issues if issue["state"] == "open"]
            )
        if not self.has_issues:
            return 410, {"message": "Issues are disabled for this repo"}
        if path == "/issues":
            self.issues.append(
                {
                    "number": len(self.issues) + 1,
                    "state": "open",
                    "user": {"login": "github-actions[bot]"},
                    "comments": 0,
                }
            )
        issue = self.issues[-1 if path == "/issues" else int(path.split("/")[2]) - 1]
        if path.endswith("/comments"):
            self.comments.append(sent)
            issue["comments"] += 1
        else:
            issue |= sent
        self.lose_answers -= 1
        return (502, "") if self.lose_answers >= 0 else issue


def with_remote(repo):
    """Pushes the repository to a new bare one, and gives that."""
    remote = Repo(repo.path.parent / "remote.git")
    remote.git("init", "--bare", "--initial-branch=main")
    repo.commit()
    repo.git("remote", "add", "origin", remote.path.as_uri())
    repo.git("push", "origin", "main")
    return remote
