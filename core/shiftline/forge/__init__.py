"""GitHub, Gitea and Forgejo, over their REST interfaces."""
