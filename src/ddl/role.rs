//! CREATE, ALTER and DROP ROLE, and membership.

use super::DdlContext;
use super::database::change_setting;
use super::grant::{alter_default_privileges, change_privileges};
use super::owner::{drop_owned, reassign_owned};
use crate::access::verifier_of;
use crate::catalog::{Catalog, CatalogChange, EntryId, Membership, Role, RoleId};
use crate::error::{Result, bail, sql_error};
use crate::parser::{AccessStatement, GrantChange, Password, RoleChange, RoleName, RoleOption};
use crate::types::{DataType, Datum};

pub fn change_access(ddl: &DdlContext, statement: &AccessStatement) -> Result<()> {
    use AccessStatement::*;
    match statement {
        CreateRole { name, options } => create_role(ddl, name, options),
        AlterRole { role, change } => alter_role(ddl, existing_role(ddl, role)?, change),
        DropRoles { roles, if_exists } => {
            roles.iter().try_for_each(|role| drop_role(ddl, role, *if_exists))
        }
        CommentOnRole { role, text } => {
            let role = existing_role(ddl, role)?;
            check_manages(ddl, &role)?;
            ddl.stage(Role { comment: text.clone(), ..role });
            Ok(())
        }
        Membership { roles, change } => change_memberships(ddl, roles, change),
        Privileges { target, privileges, change } => {
            change_privileges(ddl, target, privileges, change)
        }
        DefaultPrivileges(defaults) => alter_default_privileges(ddl, defaults),
        ReassignOwned { from, to } => reassign_owned(ddl, from, to),
        DropOwned { roles, cascade } => drop_owned(ddl, roles, *cascade),
    }
}

/// Returns the role with the changes that have been staged so far.
pub fn existing_role(ddl: &DdlContext, name: &RoleName) -> Result<Role> {
    let (catalog, roles) = (ddl.catalog(), ddl.roles);
    let (found, name) = match name {
        RoleName::Named(name) => (catalog.role_named(name), name.as_str()),
        RoleName::Public => (None, "public"),
        RoleName::CurrentUser => (catalog.role(roles.current), "current_user"),
        RoleName::SessionUser => (catalog.role(roles.session), "session_user"),
    };
    let found = found.map(|role| Role::clone(role));
    found.ok_or_else(|| sql_error!(UndefinedObject, "role \"{name}\" does not exist"))
}

fn create_role(ddl: &DdlContext, name: &str, options: &[RoleOption]) -> Result<()> {
    if !ddl.with_authority(|user| user.creates_roles()) {
        bail!(InsufficientPrivilege, "permission denied to create role");
    }
    claim_role_name(ddl, name)?;
    set_role_options(ddl, Role::new(RoleId(ddl.host.new_id()?), name), options)?;
    let new = vec![RoleName::Named(name.to_owned())];
    for option in options {
        let (groups, members) = match option {
            RoleOption::InRoles(groups) => (groups, &new),
            RoleOption::Members(members) | RoleOption::Admins(members) => (&new, members),
            _ => continue,
        };
        let has_option = matches!(option, RoleOption::Admins(_));
        let change = GrantChange { has_option, ..GrantChange::plain(true, members.clone()) };
        change_memberships(ddl, groups, &change)?;
    }
    Ok(())
}

fn claim_role_name(ddl: &DdlContext, name: &str) -> Result<()> {
    check_not_reserved(name)?;
    if ddl.catalog().role_named(name).is_some() {
        bail!(DuplicateObject, "role \"{name}\" already exists");
    }
    Ok(())
}

/// CREATEROLE reaches every role but the superusers.
fn check_manages(ddl: &DdlContext, role: &Role) -> Result<()> {
    ddl.with_authority(|user| {
        if role.is_superuser || role.replicates {
            user.require_superuser("change superuser or replication roles")?;
        }
        if !user.creates_roles() {
            bail!(InsufficientPrivilege, "permission denied to change role \"{}\"", role.name);
        }
        Ok(())
    })
}

fn alter_role(ddl: &DdlContext, mut role: Role, change: &RoleChange) -> Result<()> {
    check_not_reserved(&role.name)?;
    let is_personal = match change {
        RoleChange::Options(options) => matches!(options[..], [RoleOption::Password(_)]),
        RoleChange::Rename(_) => false,
        RoleChange::Set { .. } | RoleChange::ResetAll { .. } => true,
    };
    if !is_personal || role.id != ddl.roles.current {
        check_manages(ddl, &role)?;
    }
    // Otherwise a role could exempt itself from the logging that a superuser has set for it.
    let is_superuser = ddl.host.latest_catalog().authority(ddl.roles.current).is_superuser;
    let is_locked = |name: &str| !is_superuser && ddl.host.is_privileged_setting(name);
    match change {
        RoleChange::Options(options) => return set_role_options(ddl, role, options),
        RoleChange::Rename(name) => {
            if role.id == RoleId::ROOT || ddl.roles.includes(role.id) {
                bail!(FeatureNotSupported, "role \"{}\" cannot be renamed", role.name);
            }
            claim_role_name(ddl, name)?;
            role.name.clone_from(name);
        }
        RoleChange::Set { name, .. } if is_locked(name) => {
            bail!(InsufficientPrivilege, "permission denied to set parameter \"{name}\"");
        }
        RoleChange::Set { database: Some(database), name, values } => {
            return change_setting(ddl, database, Some(role.id), Some((name, values)));
        }
        RoleChange::ResetAll { database: Some(database) } => {
            return change_setting(ddl, database, Some(role.id), None);
        }
        RoleChange::Set { name, values, .. } => {
            let (name, text) = ddl.host.role_setting(name, values)?;
            role.settings.retain(|(held, _)| *held != name);
            role.settings.extend(text.map(|text| (name, text)));
        }
        RoleChange::ResetAll { .. } => role.settings.retain(|(name, _)| is_locked(name)),
    }
    ddl.stage(role);
    Ok(())
}

fn set_role_options(ddl: &DdlContext, old: Role, options: &[RoleOption]) -> Result<()> {
    let mut role = old.clone();
    for option in options {
        match option {
            RoleOption::Superuser(is_on) => role.is_superuser = *is_on,
            RoleOption::Inherit(is_on) => role.inherits = *is_on,
            RoleOption::CreateRole(is_on) => role.creates_roles = *is_on,
            RoleOption::CreateDatabase(is_on) => role.creates_databases = *is_on,
            RoleOption::Login(is_on) => role.can_log_in = *is_on,
            RoleOption::Replication(is_on) => role.replicates = *is_on,
            RoleOption::BypassRowSecurity(is_on) => role.bypasses_row_security = *is_on,
            RoleOption::ConnectionLimit(limit) if (-1..=i32::MAX.into()).contains(limit) => {
                role.connection_limit = u32::try_from(*limit).ok();
            }
            RoleOption::ConnectionLimit(limit) => {
                bail!(InvalidParameterValue, "invalid connection limit: {limit}")
            }
            RoleOption::Password(None) => role.verifier = None,
            RoleOption::Password(Some(Password(text))) if text.is_empty() => {
                let message = "empty string is not a valid password, clearing password";
                ddl.notice(sql_error!(SuccessfulCompletion, "{message}"));
                role.verifier = None;
            }
            RoleOption::Password(Some(text)) => role.verifier = Some(verifier_of(&text.0)?),
            RoleOption::ValidUntil(text) => {
                let until = Datum::parse(text, DataType::Timestamptz, ddl.env.time_zone())?;
                if let Datum::Timestamptz(until) = until {
                    role.valid_until = Some(until);
                }
            }
            RoleOption::InRoles(_) | RoleOption::Members(_) | RoleOption::Admins(_) => {}
        }
    }
    let powers = |role: &Role| (role.is_superuser, role.replicates, role.bypasses_row_security);
    if powers(&role) != powers(&old) {
        let action = "set SUPERUSER, REPLICATION or BYPASSRLS";
        ddl.with_authority(|user| user.require_superuser(action))?;
    }
    check_root_stays(&old, &role)?;
    ddl.stage(role);
    Ok(())
}

fn drop_role(ddl: &DdlContext, name: &RoleName, if_exists: bool) -> Result<()> {
    if !ddl.with_authority(|user| user.creates_roles()) {
        bail!(InsufficientPrivilege, "permission denied to drop role");
    }
    if !matches!(name, RoleName::Named(_)) {
        bail!(InvalidParameterValue, "cannot use special role specifier in DROP ROLE");
    }
    let role = match existing_role(ddl, name) {
        Ok(role) => role,
        Err(missing) => return ddl.skip_if(if_exists, missing),
    };
    if ddl.roles.includes(role.id) {
        bail!(ObjectInUse, "current user cannot be dropped");
    }
    check_manages(ddl, &role)?;
    check_not_built_in(&role, "drop")?;
    let catalog = ddl.catalog();
    catalog.check_is_unused(&role)?;
    for member in catalog.roles() {
        if member.memberships.iter().any(|membership| membership.of == role.id) {
            let mut member = Role::clone(member);
            member.memberships.retain(|membership| membership.of != role.id);
            ddl.stage(member);
        }
    }
    ddl.stage(CatalogChange::Delete(EntryId::Role(role.id)));
    Ok(())
}

fn change_memberships(ddl: &DdlContext, groups: &[RoleName], change: &GrantChange) -> Result<()> {
    let grantor =
        existing_role(ddl, change.granted_by.as_ref().unwrap_or(&RoleName::CurrentUser))?.id;
    for group in groups {
        let group = existing_role(ddl, group)?;
        ddl.with_authority(|user| {
            if group.is_superuser {
                user.require_superuser("alter superusers")?;
            }
            if !user.creates_roles() && !user.is_admin_of(group.id) {
                let name = &group.name;
                bail!(InsufficientPrivilege, "must have admin option on role \"{name}\"");
            }
            if grantor == user.role { Ok(()) } else { user.require_superuser("set grantor") }
        })?;
        for member in &change.grantees {
            let membership = Membership { of: group.id, grantor, is_admin: change.has_option };
            change_membership(ddl, existing_role(ddl, member)?, &group.name, membership, change)?;
        }
    }
    Ok(())
}

fn change_membership(
    ddl: &DdlContext,
    mut member: Role,
    group: &str,
    membership: Membership,
    change: &GrantChange,
) -> Result<()> {
    let (name, held) = (&member.name, &mut member.memberships);
    if change.is_grant && ddl.catalog().memberships(membership.of).contains(&member.id) {
        bail!(InvalidGrantOperation, "role \"{group}\" is a member of role \"{name}\"");
    }
    match (change.is_grant, held.iter().position(|held| held.of == membership.of)) {
        (true, None) => held.push(membership),
        (true, Some(position)) if change.has_option && !held[position].is_admin => {
            held[position] = membership;
        }
        (true, Some(_)) => ddl.notice(sql_error!(
            SuccessfulCompletion,
            "role \"{name}\" is already a member of role \"{group}\""
        )),
        (false, Some(position)) if change.has_option => held[position].is_admin = false,
        (false, Some(position)) => drop(held.remove(position)),
        (false, None) => {
            ddl.notice(sql_error!(Warning, "role \"{name}\" is not a member of role \"{group}\""))
        }
    }
    ddl.stage(member);
    Ok(())
}

fn check_not_reserved(name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        let error = sql_error!(ReservedName, "role name \"{name}\" is reserved");
        return Err(error.with_detail("Role names starting with \"pg_\" are reserved."));
    }
    Ok(())
}

pub fn check_not_built_in(role: &Role, verb: &str) -> Result<()> {
    if role.id.0 < Catalog::FIRST_USER_ID {
        bail!(
            DependentObjectsStillExist,
            "cannot {verb} role {} because it is required by the database system",
            role.name
        );
    }
    Ok(())
}

/// Root's password is what makes every login need one, so taking it away would open the server.
fn check_root_stays(old: &Role, new: &Role) -> Result<()> {
    if new.id == RoleId::ROOT && !new.is_superuser {
        bail!(FeatureNotSupported, "role \"{}\" must stay a superuser", new.name);
    }
    if new.id == RoleId::ROOT && old.verifier.is_some() && new.verifier.is_none() {
        bail!(FeatureNotSupported, "the password of \"{}\" can only be replaced", new.name);
    }
    Ok(())
}
