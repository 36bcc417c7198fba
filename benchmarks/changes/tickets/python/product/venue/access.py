"""Who may do what. A deactivated user may do nothing."""

from venue.models import Booking, Forbidden, Role, Room, User


def require_active(user: User) -> None:
    if not user.active:
        raise Forbidden("this account is deactivated")


def require_admin(user: User) -> None:
    require_active(user)
    if user.role is not Role.ADMIN:
        raise Forbidden("only an admin may do this")


def manages(user: User, site: str) -> bool:
    """Admins manage every site and managers only their own."""
    return user.role is Role.ADMIN or (user.role is Role.MANAGER and user.site == site)


def require_manager(user: User, site: str) -> None:
    require_active(user)
    if not manages(user, site):
        raise Forbidden(f"only a manager of {site} may do this")


def require_owner_or_manager(user: User, booking: Booking, room: Room) -> None:
    require_active(user)
    if booking.user_id != user.id:
        require_manager(user, room.site)
